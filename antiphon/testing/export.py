"""A past call as a scenario."""

from datetime import datetime
from typing import Any

import tomli_w

from antiphon.errors import AntiphonError, as_text
from antiphon.records.transcript import as_heard

HEADING = """# Each turn checks the tool calls that were made, and notes what the agent said.
# Change them to what should have happened. The tools under `results` and `errors` are not run.

"""


def scenario_of(call: dict[str, Any]) -> str:
    if "goal" in call:
        raise AntiphonError(f"{call['id']} was placed by the agent, so it has no caller to play")
    turns: list[dict[str, Any]] = []
    tasks: dict[str, dict[str, Any]] = {}
    for kind, data in as_heard(call["events"]):
        if kind in ("caller", "typed") and data["text"].strip():
            turns.append({"caller": data["text"], "calls": {}, "note": "The agent said:"})
        elif kind == "agent" and turns:
            turns[-1]["note"] += f" {data['heard'].strip()}"
        elif kind == "task" and turns and data["status"] in ("awaiting_consent", "done", "failed"):
            tasks[data["task_id"]] = data
            expected = {
                "tool": data["tool"],
                "arguments": data.get("arguments", {}),
                "status": data["status"],
            }
            turns[-1]["calls"][data["task_id"]] = expected
    if not turns:
        raise AntiphonError(f"None of the caller's words were kept in {call['id']}")
    results: dict[str, Any] = {}
    for name in dict.fromkeys(task["tool"] for task in tasks.values()):
        done = [
            task["message"] for task in tasks.values() if (task["tool"], task["status"]) == (name, "done")
        ]
        results[name] = {"in_turn": done} if len(done) > 1 else done[0] if done else "Done."
    failed = {task["tool"]: task["message"] for task in tasks.values() if task["status"] == "failed"}
    errors = {name: message for name, message in failed.items() if results[name] == "Done."}
    scenario = {
        "name": call["id"],
        "now": datetime.fromisoformat(call["started"]).replace(microsecond=0),
        "results": {name: result for name, result in results.items() if name not in errors},
        "errors": errors,
        "turns": [turn | {"calls": [*turn["calls"].values()]} for turn in turns],
    }
    return HEADING + tomli_w.dumps({"scenario": [_for_toml(scenario)]})


def _for_toml(value: Any) -> Any:
    """It has no null, and empty parts are only clutter."""
    match value:
        case dict():
            return {
                as_text(key): _for_toml(part) for key, part in value.items() if part not in (None, [], {})
            }
        case list():
            return [_for_toml(part) for part in value if part is not None]
    return as_text(value) if isinstance(value, str) else value
