"""`antiphon init`."""

from pathlib import Path
from typing import Annotated

import typer

from antiphon.errors import AntiphonError

STARTER = Path(__file__).parent / "starter"
NEXT = """
  pytest                                  test the tools and consent, with a scripted model
  antiphon test agent.py scenarios.toml   test it with the real one
  antiphon serve agent.py --reload        call it"""


def init(folder: Annotated[Path, typer.Argument(help="Default: this one.")] = Path()) -> None:
    """Write an agent, its tests and a settings file."""
    files = {folder / template.stem: template for template in sorted(STARTER.glob("*.txt"))}
    if taken := [str(file) for file in files if file.exists() or file.is_symlink()]:
        raise AntiphonError(f"Nothing was written, so as not to replace {', '.join(taken)}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file, template in files.items():
            file.write_bytes(template.read_bytes())
    except OSError as error:
        raise AntiphonError(f"Cannot write to {folder}: {error.strerror}") from None
    typer.echo(f"Wrote {', '.join(file.name for file in files)}. In {folder.resolve()}:{NEXT}")
