"""What came of the scenarios, for people and as JUnit XML."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from antiphon.errors import as_text
from antiphon.testing.runner import Outcome


def headline(outcome: Outcome) -> str:
    name = as_text(outcome.scenario.name)
    if not outcome.attempts:
        return f"SKIP  {name} (a goal needs a real model)"
    rate = f"{outcome.passes} of {len(outcome.attempts)}"
    return f"{'FAIL' if outcome.failed else 'PASS'}  {name} ({rate}, {outcome.seconds:.0f} s)"


def details(outcome: Outcome, *, everything: bool = False) -> str:
    lines = []
    for number, attempt in enumerate(outcome.attempts, 1):
        if attempt.faults or everything:
            lines.append(f"  Run {number}: {'; '.join(attempt.faults) or 'passed'}")
            lines += [f"    {line}" for line in attempt.lines]
    return "\n".join(map(as_text, lines))


def junit(outcomes: Mapping[Path, Sequence[Outcome]]) -> bytes:
    root = ElementTree.Element("testsuites")
    for file, ran in outcomes.items():
        counts = {
            "tests": len(ran),
            "failures": sum(outcome.failed for outcome in ran),
            "skipped": sum(not outcome.attempts for outcome in ran),
        }
        suite = ElementTree.SubElement(
            root, "testsuite", {name: str(count) for name, count in counts.items()}, name=as_text(file.stem)
        )
        for outcome in ran:
            names = {"name": as_text(outcome.scenario.name), "classname": as_text(file.stem)}
            case = ElementTree.SubElement(suite, "testcase", names, time=f"{outcome.seconds:.2f}")
            if outcome.failed or not outcome.attempts:
                kind = "failure" if outcome.failed else "skipped"
                ElementTree.SubElement(case, kind, message=headline(outcome)).text = details(outcome)
            ElementTree.SubElement(case, "system-out").text = details(outcome, everything=True)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))
