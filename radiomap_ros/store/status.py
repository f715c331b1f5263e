"""Where each vehicle stands just now. It is replaced about once a second, and nothing is rebuilt from it."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from radiomap_ros.store.staging import replacing

FORMAT_VERSION = 1
_STATUS = ".status.json"


class Status(NamedTuple):
    name: str
    mode: str
    reason: str
    flown_m: float
    ahead_m: list[list[float]]  # from its position on
    charge: float | None = None
    left_s: float | None = None  # until it is home
    age_s: float = 0.0


def write_status(folder: Path, vehicles: Sequence[Status]) -> None:
    tree = {"format_version": FORMAT_VERSION, "time_s": time.time(), "vehicles": [one._asdict() for one in vehicles]}
    with replacing(folder / _STATUS) as path:
        path.write_text(json.dumps(tree))


def read_status(folder: Path) -> list[Status]:
    """Empty for a run that no nodes have flown, or after a power cut has emptied the file."""
    try:
        tree = json.loads((folder / _STATUS).read_bytes())
        age_s = abs(time.time() - tree["time_s"])
        return [Status(**{**fields, "age_s": fields["age_s"] + age_s}) for fields in tree["vehicles"]]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return []
