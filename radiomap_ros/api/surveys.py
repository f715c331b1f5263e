"""Making or opening a survey. Each function returns a `RadioMap`."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from radiomap_ros.arguments import (
    Place,
    as_columns,
    as_datum,
    as_folder,
    as_number,
    as_numbers,
    as_text,
    naming_arguments,
)
from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.usage import given, settings_for
from radiomap_ros.survey.radio_map import RadioMap


@naming_arguments
def open_run(run: Place) -> RadioMap:
    """The map of any run folder, finished or still being flown."""
    return RadioMap.open(Path(run).expanduser())


@naming_arguments
def map_readings(
    table: Any,
    out: Place | None = None,
    *,
    columns: Mapping[str, str | int] | None = None,
    positions: Any = None,
    position_columns: Mapping[str, str | int] | None = None,
    time_offset_s: float | None = None,
    time_format: str = "",
    decimal: str = "",
    part: str = "",
    to_dbm: Sequence[float] | str | None = None,
    origin: Sequence[float] | None = None,
    extent: Sequence[float] | None = None,
    cell_m: float | None = None,
    altitude_m: float | str | None = None,
    noise_db: float | None = None,
    transmitters: str | Sequence[str] = (),
    masts: Mapping[str, Sequence[float]] | Sequence[float] | None = None,
    fence: Place | None = None,
    terrain: Place | None = None,
    buildings: Place | None = None,
    settings: Mapping[str, Any] | None = None,
) -> RadioMap:
    """As `radiomap map`. `table` is a DataFrame, a dict of arrays, a path, or a list of those."""
    from radiomap_ros.ingest.logs.frames import source_of
    from radiomap_ros.ingest.logs.log import Hints
    from radiomap_ros.ingest.logs.read import Logs
    from radiomap_ros.ingest.recording import Choices
    from radiomap_ros.survey.replay import map_logs

    tables = table if isinstance(table, list | tuple) else [table]
    if not tables:
        raise RadiomapError("`table` is an empty list")
    logs = Logs(
        sources=[source_of("table", one) for one in tables],
        hints=Hints(as_columns("columns", columns), part, decimal, time_format, _conversion(to_dbm)),
        positions=None if positions is None else source_of("positions", positions),
        position_columns=as_columns("position_columns", position_columns),
        time_offset_s=as_number("time_offset_s", time_offset_s),
    )
    choices = Choices(
        origin=as_datum(origin),
        cell_m=as_number("cell_m", cell_m, above=0),
        extent=None if extent is None else as_numbers("extent", extent, "(X, Y, X, Y)"),
        altitude_m=None if altitude_m == "all" else as_number("altitude_m", altitude_m),
        blend_altitudes=altitude_m == "all",
        transmitters=[transmitters] if isinstance(transmitters, str) else list(transmitters),
    )
    options = {
        "model.noise_db": as_number("noise_db", noise_db, above=0),
        "site.terrain": as_text(terrain),
        "site.buildings": as_text(buildings),
        "site.fence": as_text(fence),
    }
    changes = {**(settings or {}), **given(options)}
    return map_logs(logs, settings_for("map", changes), choices, _masts(masts), as_folder(out))


def _conversion(to_dbm: Sequence[float] | str | None) -> tuple[float, ...] | None:
    from radiomap_ros.ingest.logs.log import SIK

    if isinstance(to_dbm, str) and to_dbm.lower() == "sik":
        return SIK
    return None if to_dbm is None else as_numbers("to_dbm", to_dbm, "(SCALE, OFFSET)")


def _masts(masts: Mapping[str, Sequence[float]] | Sequence[float] | None) -> dict[str, tuple[float, ...]]:
    if masts is None:
        return {}
    named = masts if isinstance(masts, Mapping) else {"": masts}
    return {name: as_numbers("masts", position, "(X, Y, Z)") for name, position in named.items()}


@naming_arguments
def simulate(
    world: Place,
    out: Place | None = None,
    *,
    distance_m: float | None = None,
    protocol: str | None = None,
    horizon: int | None = None,
    vehicles: int | None = None,
    seed: int = 0,
    planner: Callable | None = None,
    prior: Any = None,
    settings: Mapping[str, Any] | None = None,
) -> RadioMap:
    """As `radiomap simulate`.

    `planner(area, belief, vehicle)` returns the next corners to fly, or None to go home.
    `prior(site, evidence)` returns one transmitter's `Factors`.
    """
    from radiomap_ros.estimation.user_prior import UserPrior
    from radiomap_ros.planning.planners import make_planner
    from radiomap_ros.planning.user_planner import UserPlanner
    from radiomap_ros.survey import simulation

    if not isinstance(seed, Integral):
        raise RadiomapError(f"`seed` must be a whole number, not {seed!r}")
    options = {
        "planner.distance_m": as_number("distance_m", distance_m, above=0),
        "planner.protocol": protocol,
        "planner.horizon": horizon,
        "simulator.vehicles": vehicles,
    }
    return simulation.simulate(
        os.fspath(world),
        {**(settings or {}), **given(options)},
        int(seed),
        as_folder(out),
        make_planner if planner is None else partial(UserPlanner, planner),
        None if prior is None else UserPrior(prior),
    )
