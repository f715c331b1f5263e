"""Users' files as bytes and as text."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from radiomap_ros.errors import RadiomapError

_ENCODINGS = ["utf-8", "windows-1252", "iso-8859-1"]  # for a file with no byte-order mark


def read_at_most(path: Path, most_bytes: int, kind: str) -> bytes:
    with path.open("rb") as file:
        data = file.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise RadiomapError(f"{path} is over the limit of {most_bytes:,} bytes for {kind}")
    return data


def decoded(data: bytes) -> str:
    return UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
