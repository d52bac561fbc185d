"""The one exception that users are meant to read."""


class AntiphonError(Exception):
    """Something the user can mend. Its message is one line that names the cause."""


def first_line(error: BaseException) -> str:
    """A library's exception, short enough to quote inside one of our messages."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def needs_extra(what: object, extra: str) -> str:
    return f"{what} needs the {extra} extra: pip install '.[{extra}]' in a clone"


def as_text(text: str) -> str:
    """A stranger's words, without what a terminal would obey or XML cannot hold."""
    return "".join(character if character.isprintable() else " " for character in text)
