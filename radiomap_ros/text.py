"""Users' names in messages, and finding the one that they mean."""

from collections.abc import Sequence

from radiomap_ros.errors import RadiomapError


def quoted(value: object) -> str:
    """A user's text for a message: short, and with no control characters."""
    text = str(value)
    return repr(text if len(text) <= 80 else text[:79] + "…")


def find_transmitter(text: str, names: Sequence[str]) -> str:
    """The name itself, or else the only one that contains the text."""
    matches = [text] if text in names else [name for name in names if text.casefold() in name.casefold()]
    if len(matches) != 1:
        choices = ", ".join(map(quoted, (matches or names)[:40]))
        raise RadiomapError(f"{quoted(text)} does not name one transmitter; choose among {choices}")
    return matches[0]
