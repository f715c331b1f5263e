"""The site that the settings describe."""

from dataclasses import replace
from pathlib import Path

from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.site import SiteSettings
from radiomap_ros.sim.world import BUNDLED, World
from radiomap_ros.site.site import Site

TRACED_WORLD = "world.npz"  # in the run folder: the scene that the simulator node has traced


def load_world(name: str) -> World:
    return World.load(BUNDLED if name == "demo" else Path(name).expanduser())


def load_site(settings: SiteSettings) -> Site:
    """A fence wins over a world, which then only supplies a simulator's levels."""
    if settings.fence:
        return _load_fenced(settings)
    if settings.area or not settings.world:
        raise RadiomapError("set site.fence to a QGroundControl plan, GeoJSON or KML file, or only site.world")
    return load_world(settings.world).site


def _load_fenced(settings: SiteSettings) -> Site:
    from radiomap_ros.io.fences import read_outlines
    from radiomap_ros.site.fence import Role, fenced_site

    outlines = read_outlines(Path(settings.fence).expanduser())
    if settings.area:
        drawn = [o for o in read_outlines(Path(settings.area).expanduser()) if not o.is_marker]
        if all(outline.role is Role.NO_FLY for outline in drawn):
            raise RadiomapError(f"{settings.area} holds no area to map")
        outlines = [outline for outline in outlines if outline.role is not Role.AREA]
        outlines += [o if o.role is Role.NO_FLY else replace(o, role=Role.AREA) for o in drawn]
    try:
        return fenced_site(outlines, settings)
    except RadiomapError as error:
        raise RadiomapError(f"{settings.fence}: {error}") from None
