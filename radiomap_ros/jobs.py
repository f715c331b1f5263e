"""The operator's jobs around a map, from checked arguments to a result and its files. The CLI and the API share them.

Each loads only what it needs, since imports are most of a short command's time.
"""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from radiomap_ros import background
from radiomap_ros.analysis.brief import placed
from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.settings import Settings
from radiomap_ros.settings.site import MOST_LEVELS
from radiomap_ros.site.datum import Datum
from radiomap_ros.store.staging import check_unused, staged
from radiomap_ros.survey.radio_map import RadioMap

if TYPE_CHECKING:
    from radiomap_ros.analysis.change import Change
    from radiomap_ros.link.route import LinkRoute
    from radiomap_ros.missions.sorties import SurveyPlan
    from radiomap_ros.web.server import Viewer

DEFAULT_MINUTES = 15.0


class RouteRequest(NamedTuple):
    start: Sequence[float] | None
    end: Sequence[float] | None
    mission: Path | None
    altitude_m: float | None
    transmitter: str | None
    origin: Datum | None


def plan(
    settings: Settings,
    heights_m: Sequence[float],
    count: int | None,
    minutes: float | None,
    earlier: Sequence[RadioMap],
    out: Path | None,
) -> tuple["SurveyPlan", list[Path]]:
    from radiomap_ros.missions.endurance import Endurance
    from radiomap_ros.missions.field import field_of_fence
    from radiomap_ros.missions.sorties import MOST_SORTIES, plan_sorties

    if not 0 < len(set(heights_m)) <= MOST_LEVELS:
        raise RadiomapError(f"--altitude takes 1 to {MOST_LEVELS} heights")
    if count is not None and not (isinstance(count, Integral) and 0 < count <= MOST_SORTIES):
        raise RadiomapError(f"--sorties must be a whole number from 1 to {MOST_SORTIES}")
    if local := [run.name for run in earlier if not run.site.datum]:
        raise RadiomapError(f"{local[0]} has only local metres: map it again with --origin LAT,LON")
    _check_unused(out)
    distance_m = settings.planner.distance_m
    endurance = Endurance(
        settings.vehicle, distance_m or math.inf, minutes or (math.inf if distance_m else DEFAULT_MINUTES)
    )
    field = field_of_fence(settings.site, earlier)
    with background.prepared(_plan_writer) as write:
        made = plan_sorties(field, sorted(set(heights_m)), endurance, settings, count, earlier)
        if not (out and made.sorties):
            return made, []
        with staged(out) as stage:
            return made, [out / path.name for path in write(stage, made)]


def _plan_writer() -> Callable[[Path, "SurveyPlan"], list[Path]]:
    from radiomap_ros.export.plans import write_survey_plan

    return write_survey_plan


def compare(
    old: RadioMap, new: RadioMap, transmitter: str | None, origin: Datum | None, settings: Settings, out: Path | None
) -> tuple["Change", list[Path]]:
    from radiomap_ros.analysis.change import compared
    from radiomap_ros.export.changes import write_change

    _check_unused(out)
    change = compared(*(_chosen(one, transmitter, origin) for one in (old, new)))
    return change, write_change(out, change, settings.report) if out else []


def route(
    radio_map: RadioMap, asked: RouteRequest, settings: Settings, out: Path | None
) -> tuple["LinkRoute", list[Path]]:
    from radiomap_ros.link.route import check_mission, find_route

    _check_unused(out)
    radio_map = _chosen(radio_map, asked.transmitter, asked.origin)
    if asked.start and asked.end and not asked.mission:
        found = find_route(radio_map, asked.start, asked.end, asked.altitude_m, settings)
    elif asked.mission and not (asked.start or asked.end) and asked.altitude_m is None:
        found = check_mission(radio_map, asked.mission, settings)
    else:
        raise RadiomapError("give either --from and --to, or else --mission, which has its own heights")
    if out is None:
        return found, []
    from radiomap_ros.export.routes import write_route

    return found, write_route(out, found, settings.vehicle.dji_model)


def view(folder: Path, settings: Settings, host: str, port: int | None, token: str) -> "Viewer":
    """Bad input is refused here, and not in the browser."""
    from radiomap_ros.web.display import Display
    from radiomap_ros.web.server import Viewer

    display = Display(folder, settings)
    display.map()
    _ = display.page
    return Viewer(display, host, port, token)


def _chosen(radio_map: RadioMap, transmitter: str | None, origin: Datum | None) -> RadioMap:
    return placed(radio_map if transmitter is None else radio_map.of(transmitter), origin)


def _check_unused(out: Path | None) -> None:
    if out:
        check_unused(out)
