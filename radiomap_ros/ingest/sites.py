"""The site and the take-off point that the settings describe."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import shapely

from radiomap_ros.arrays import Floats
from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.fences import FORMATS, read_outlines
from radiomap_ros.ingest.scenery import load_scenery
from radiomap_ros.settings.site import SiteSettings
from radiomap_ros.sim.world import BUNDLED, World
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.fence import Drawing, Outline, Role, fenced_area
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.site.site import Site
from radiomap_ros.store.parsing import blaming

TRACED_WORLD = "world.npz"  # in the run folder: the scene that the simulator node has traced


def load_world(name: str) -> World:
    return World.load(BUNDLED if name == "demo" else Path(name).expanduser())


def load_area(settings: SiteSettings, datum: Datum | None = None, home: tuple[float, ...] = ()) -> FlightArea:
    """A fence wins over a world, which then only supplies a simulator's levels.

    Without a `datum`, the take-off point becomes it. `home` is that point, if neither the settings nor the fence say.
    """
    if not settings.fence:
        if settings.area or settings.terrain or settings.buildings or settings.levels_m or not settings.world:
            raise RadiomapError(f"set site.fence to a {FORMATS} file, or only site.world")
        return area_of_world(load_world(settings.world), settings)
    scenic = bool(settings.terrain or settings.buildings)
    if fault := height_fault(settings, settings.heights_m[0], settings.heights_m[-1], scenic):
        raise RadiomapError(fault)
    outlines = _outlines(settings)
    if not (settings.home or any(outline.role is Role.HOME and outline.is_marker for outline in outlines)):
        settings = settings.model_copy(update={"home": home})
    with blaming(settings.fence):
        return fenced_area(outlines, settings, datum, partial(load_scenery, settings))


def area_of_world(world: World, settings: SiteSettings) -> FlightArea:
    """One that was traced from a fence has its margin already."""
    return world.area if world.drawn else replace(world.area, margin_m=settings.margin_m)


def load_drawing(settings: SiteSettings, datum: Datum) -> Drawing:
    """What the fence file and `site.area` hold, in the datum's metres."""
    if not settings.fence:
        raise RadiomapError(f"set site.fence to a {FORMATS} file")
    outlines = _outlines(settings)
    with blaming(settings.fence):
        return Drawing(outlines, datum)


def rough_datum(settings: SiteSettings) -> Datum:
    """Some corner of the fence, to read it about until the take-off point is known."""
    corners = shapely.get_coordinates([outline.geometry for outline in _outlines(settings)])
    if not len(corners):
        raise RadiomapError(f"{settings.fence}: there is no fence to stay inside: draw an inclusion polygon or circle")
    return Datum(*corners[0, ::-1].tolist())


def given_home_m(settings: SiteSettings, datum: Datum) -> Floats | None:
    """The take-off point in the datum's metres, if the settings or their fence name one."""
    outlines = _outlines(settings) if settings.fence else []
    marked = [(o.geometry.y, o.geometry.x) for o in outlines if o.role is Role.HOME and o.is_marker]
    homes = [settings.home] if len(settings.home) == 2 else marked
    return datum.to_metres(*homes[0]) if len(homes) == 1 else None


def area_at(known: Site, settings: SiteSettings) -> FlightArea | None:
    """The settings' area in a known site's metres, if they describe that site. Their take-off point may have moved."""
    try:
        area = load_area(settings, known.datum)
    except RadiomapError:
        return None
    return area if area.site.same_as(known) else None


def height_fault(settings: SiteSettings, lowest_m: float, top_m: float, scenic: bool) -> str:
    """Why a flight may not span these heights, if so. Without terrain or buildings, only a changed ceiling counts."""
    capped = scenic or settings.ceiling_m != SiteSettings().ceiling_m
    if capped and top_m > settings.ceiling_m - settings.margin_m:
        limit = f"site.margin_m ({settings.margin_m:g} m) under site.ceiling_m ({settings.ceiling_m:g} m)"
        return f"a height of {top_m:g} m is not {limit}: lower it"
    if scenic and lowest_m <= settings.clearance_m:
        return f"a height of {lowest_m:g} m is within site.clearance_m of the ground: raise it"
    return ""


def _outlines(settings: SiteSettings) -> list[Outline]:
    outlines = read_outlines(Path(settings.fence).expanduser())
    if not settings.area:
        return outlines
    drawn = [outline for outline in read_outlines(Path(settings.area).expanduser()) if not outline.is_marker]
    if all(outline.role is Role.NO_FLY for outline in drawn):
        raise RadiomapError(f"{settings.area} holds no area to map")
    kept = [outline for outline in outlines if outline.role is not Role.AREA]
    return kept + [outline if outline.role is Role.NO_FLY else replace(outline, role=Role.AREA) for outline in drawn]
