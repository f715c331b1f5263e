"""A map from recorded logs, through the same checks, journal and belief as a live survey."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from radiomap_ros.ingest.logs.log import Hints, Log
from radiomap_ros.ingest.logs.read import Source, read_fixes, read_log
from radiomap_ros.ingest.recording import Choices, Recording
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.polyline import without_repeats
from radiomap_ros.store.staging import check_unused
from radiomap_ros.survey.radio_map import RadioMap
from radiomap_ros.survey.results import conclude, new_survey

_POSITION_ROLES = ("lat", "lon", "x", "y", "z")


@dataclass(frozen=True)
class Logs:
    """What to read, and how."""

    sources: Sequence[Source]
    hints: Hints = field(default_factory=Hints)
    positions: Source | None = None  # a position log, to join by time
    time_offset_s: float = 0.0

    def read(self) -> list[Log]:
        hints = self.hints
        fixes = None
        if self.positions is not None:
            placing = {role: name for role, name in hints.columns.items() if role in _POSITION_ROLES}
            others = {role: name for role, name in hints.columns.items() if role not in placing}
            fixes = read_fixes(self.positions, replace(hints, columns=placing, time_format=""))
            hints = replace(hints, columns=others)
        return [read_log(source, hints, fixes, self.time_offset_s) for source in self.sources]


def map_logs(
    logs: Logs,
    settings: Settings,
    choices: Choices,
    masts: Mapping[str, Sequence[float]],
    out: Path | None,
) -> RadioMap:
    """`masts` are in the logs' own coordinates."""
    if out:
        check_unused(out)
    read = logs.read()
    recording = Recording(read, settings, choices)
    masts_m = dict(recording.placed_mast(name, position) for name, position in masts.items())
    with new_survey(recording.site, settings, out) as survey:
        survey.note_take_off(settings.vehicle.name, recording.home_m)
        survey.journal.set_note("tx_position_m", masts_m)
        survey.expect(recording.transmitters)
        survey.accept(recording.readings)
        survey.refresh(every=1)
        summary: dict[str, Any] = {
            "logs": [{"name": log.name, "columns": log.columns} for log in read],
            "readings": dict(Counter(mapped=survey.tally["mapped"]) | survey.tally + recording.dropped),
            "notes": recording.notes,
        }
        made = conclude(survey, summary, without_repeats(recording.readings.xy_m))
    return RadioMap.open(out) if out else made
