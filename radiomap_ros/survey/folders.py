"""Which run folder a survey gets, and that each of its nodes is the only one of its name there."""

import fcntl
import os
import time
from contextlib import closing
from pathlib import Path

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.sites import area_at
from radiomap_ros.planning.reasons import Stop, reason_of
from radiomap_ros.settings.run import RunSettings
from radiomap_ros.settings.site import SiteSettings
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.store.flight_log import last_entry
from radiomap_ros.store.journal import Journal
from radiomap_ros.store.run_folder import JOURNAL
from radiomap_ros.vehicle.orders import Mode

_SAME_DAY_S = 12 * 3600
_CLAIMED: dict[tuple[str, Path], Path] = {}  # by this process


def claim_folder(run: RunSettings, owner: str, site: SiteSettings | None = None) -> Path:
    """The claim lasts as long as this process. Nodes take turns, so all of one launch get the same folder."""
    if (owner, run.path) in _CLAIMED:
        return _CLAIMED[owner, run.path]
    run.path.parent.mkdir(parents=True, exist_ok=True)
    turn = os.open(run.path.parent, os.O_RDONLY)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        folder = _next_of_series(run.path, site) if run.path == RunSettings().path else run.path
        folder.mkdir(exist_ok=True)
        if _lock(folder / f".{owner}.lock") is None:
            raise RadiomapError(f"another {owner} node is using {folder}: stop it, or choose another run.folder")
    finally:
        os.close(turn)
    _CLAIMED[owner, run.path] = folder
    return folder


def resumed_area(folder: Path, site: SiteSettings) -> FlightArea | None:
    """In the metres of the folder's survey, wherever the take-off point now is. None if it has none of this site."""
    try:
        with closing(Journal(folder / JOURNAL, thorough=False)) as journal:
            return area_at(journal.site, site)
    except RadiomapError:
        return None


def _next_of_series(first: Path, site: SiteSettings | None) -> Path:
    """The default folder is the first of `survey`, `survey-2` and so on. Only the last can be resumed."""
    numbers = [int(number) for path in first.parent.glob(f"{first.name}-*") if (number := _number(path, first))]
    last = first.with_name(f"{first.name}-{max(numbers)}") if numbers else first
    if _in_use(last) or not (last / JOURNAL).exists() or _goes_on(last / JOURNAL, site):
        return last
    return first.with_name(f"{first.name}-{max(numbers, default=1) + 1}")


def _number(path: Path, first: Path) -> str:
    suffix = path.name.removeprefix(f"{first.name}-")
    return suffix if suffix.isascii() and suffix.isdigit() and not suffix.startswith("0") else ""


def _goes_on(path: Path, site: SiteSettings | None) -> bool:
    """Whether this is today's survey of this site, stopped short as for a battery swap."""
    if time.time() - path.stat().st_mtime > _SAME_DAY_S:
        return False
    try:
        with closing(Journal(path, thorough=False)) as journal:
            entry = last_entry(journal)
            same_site = site is None or area_at(journal.site, site) is not None
            stop = reason_of(entry.reason)
    except RadiomapError:
        return False
    return same_site and not (entry.mode == Mode.FINISHED and isinstance(stop, Stop) and stop.completes)


def _in_use(folder: Path) -> bool:
    for path in folder.glob(".*.lock"):
        if (descriptor := _lock(path)) is None:
            return True
        os.close(descriptor)
    return False


def _lock(path: Path) -> int | None:
    """The descriptor that holds the lock, or None if another does."""
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor
