"""Settings that all nodes share."""

from pathlib import Path

from pydantic import Field

from radiomap_ros.settings.base import Section


class RunSettings(Section):
    folder: str = Field("~/radiomap/survey", min_length=1, coerce_numbers_to_str=True)
    """The nodes' run folder. If it holds a journal of the same site, that survey is resumed. The default is the first
    of a series: each new survey gets the next of `survey-2`, `survey-3` and so on."""
    busy_share: float = Field(0.5, gt=0, le=1)
    """The most of one core that replanning, or redrawing the maps, takes."""

    @property
    def path(self) -> Path:
        return Path(self.folder).expanduser()
