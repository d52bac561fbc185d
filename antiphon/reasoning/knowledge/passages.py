"""Files to passages. Each is short, since a local model reads it while the caller waits."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from antiphon.errors import AntiphonError, first_line
from antiphon.language.sentences import sentences

Sources = Sequence[str | os.PathLike[str]]
KINDS = (".txt", ".md", ".markdown", ".pdf")
LONGEST = 320  # characters in a passage
MOST_BYTES, MOST_PASSAGES = 50_000_000, 10_000  # in one file, and in all


@dataclass(frozen=True)
class Passage:
    source: str  # the file's name, and the line or page
    text: str


def read_passages(sources: Sources) -> list[Passage]:
    """It blocks."""
    passages: list[Passage] = []
    for file in dict.fromkeys(file for source in sources for file in _files(Path(source).expanduser())):
        count = len(passages)
        for place, text in _blocks(file):
            passages += [Passage(f"{file.name}{place}", part) for part in text]
            if len(passages) > MOST_PASSAGES:
                raise AntiphonError(f"The knowledge passes its limit of {MOST_PASSAGES:,} passages at {file}")
        if len(passages) == count:
            raise AntiphonError(f"{file} holds no text" + ". A scan needs OCR first" * _is_pdf(file))
    return passages


def _files(path: Path) -> list[Path]:
    if not os.path.exists(path):  # unlike Path's, it takes a name that is too long  # noqa: PTH110
        raise AntiphonError(f"No knowledge at {str(path)[:200]!r}: give the path of a file or a folder")
    inside = (f for f in sorted(path.rglob("[!.]*")) if f.is_file() and "/." not in f"/{f.relative_to(path)}")
    if files := [f.resolve() for f in (inside if path.is_dir() else [path]) if f.suffix.lower() in KINDS]:
        return files
    raise AntiphonError(f"{path} has no knowledge that can be read: use {', '.join(KINDS)}")


def _is_pdf(file: Path) -> bool:
    return file.suffix.lower() == ".pdf"


def _blocks(file: Path) -> Iterator[tuple[str, list[str]]]:
    try:
        if file.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over the limit of {MOST_BYTES // 10**6} MB")
        if _is_pdf(file):
            from pypdf import PdfReader

            for number, page in enumerate(PdfReader(file).pages, 1):
                for block in re.split(r"\n\s*\n", page.extract_text(extraction_mode="layout")):
                    yield f", page {number}", _parts("", block)
        else:
            yield from _markdown(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise AntiphonError(f"Cannot read {file}: save it as UTF-8") from None
    except Exception as error:  # a damaged PDF can raise anything
        raise AntiphonError(f"Cannot read {file}: {first_line(error)}") from error


def _markdown(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each paragraph, list item and table row, under its heading. Plain text is read the same way."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("js-default").disable("code").parse(text)
    heading, columns, cells, leads = "", list[str](), list[str](), dict[int, str]()
    for before, token in pairwise(tokens):
        place = f":{(token.map or before.map or [0])[0] + 1}"
        words = "".join(
            "\n" if part.type.endswith("break") else part.content for part in token.children or ()
        )
        if before.type == "heading_open":
            heading, leads = words, {}
        elif before.type in ("th_open", "td_open"):
            (columns if before.type == "th_open" else cells).append(words)
            if len(cells) == len(columns):
                row = [f"{column}: {cell}" for column, cell in zip(columns, cells, strict=True) if cell]
                yield place, _parts(heading, ", ".join(row))
                cells = []
        elif token.type == "table_open":
            columns = []
        elif token.type in ("inline", "fence"):
            # A nested item means little without the one above it.
            leads = {level: lead for level, lead in leads.items() if level < token.level}
            yield place, _parts(", ".join(filter(None, [heading, *leads.values()])), words or token.content)
            if token.level > 1 or words.endswith(":"):
                leads[token.level] = words.rstrip(":")[:80]


def _parts(heading: str, text: str) -> list[str]:
    """A line stays whole where it can, as it may be one dish with its price and allergens."""
    pieces = text.splitlines()
    if sum(line.strip()[:1].islower() for line in pieces) > len(pieces) / 4:  # wrapped prose
        pieces = [" ".join(pieces)]
    parts: list[str] = []
    for piece in (p for line in pieces for p in ([line] if len(line) <= LONGEST else sentences(line))):
        for words in re.findall(rf"\S.{{0,{2 * LONGEST}}}(?!\S)|\S+", " ".join(piece.split())):
            if parts and len(parts[-1]) + len(words) <= LONGEST:
                parts[-1] += f"\n{words}"
            else:
                parts.append(words[: 2 * LONGEST + 1])
    return [f"{heading[:160]}: {part}" if heading else part for part in parts]
