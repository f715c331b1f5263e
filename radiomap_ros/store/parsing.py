"""What goes wrong in reading a user's file, as one short line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from radiomap_ros.errors import RadiomapError

_LONGEST_CAUSE = 400  # characters: a library may quote the whole file


@contextmanager
def parsing(problem: str) -> Iterator[None]:
    """Libraries raise whatever their decoders do. Any such error is told as the cause of this problem."""
    try:
        yield
    except RadiomapError:
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or type(error).__name__
        raise RadiomapError(f"{problem}: {_short(cause)}") from error


@contextmanager
def blaming(file: object) -> Iterator[None]:
    """Puts the file's name before our own messages."""
    try:
        yield
    except RadiomapError as error:
        raise RadiomapError(f"{file}: {_short(str(error))}") from None


def _short(cause: str) -> str:
    line = " ".join(cause.split())
    return line if len(line) <= _LONGEST_CAUSE else line[:_LONGEST_CAUSE] + "…"
