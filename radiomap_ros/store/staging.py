"""Output folders that appear whole or not at all. Nothing in one is ever overwritten."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from radiomap_ros.errors import RadiomapError

_STAGE = ".unfinished"


def check_unused(folder: Path) -> None:
    """What a killed command left unfinished does not count."""
    if folder.exists() and (folder.is_file() or any(path.name != _STAGE for path in folder.iterdir())):
        raise RadiomapError(f"{folder} is not an empty folder: remove it, or choose another --out")


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Gives a place to write. Its files move into `folder` at the end, and an error or Ctrl-C leaves no trace."""
    check_unused(folder)
    existed = folder.exists()
    stage = folder / _STAGE
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    moved = []
    try:
        yield stage
        for path in sorted(stage.iterdir()):
            moved.append(folder / path.name)
            path.rename(moved[-1])
    except BaseException:
        for path in moved:
            path.unlink(missing_ok=True)
        shutil.rmtree(stage)
        if not existed and not any(folder.iterdir()):
            folder.rmdir()
        raise
    stage.rmdir()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, which then takes the place of `path` in one step."""
    draft = path.with_name(f".{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
