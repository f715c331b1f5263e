"""Pictures of a map. `map.png` shows the strongest transmitter at each cell."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from radiomap_ros.analysis.tracks import is_track, pieces
from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.site.polyline import densified, length_m
from radiomap_ros.site.site import Site
from radiomap_ros.store.run_folder import joined
from radiomap_ros.survey.radio_map import RadioMap

_MOST_POINTS = 20_000
_PALING = 0.65
_MOST_ROWS = 3
DOTS_PER_INCH = 100
_CORRECTED = "Corrected (dBm)"
# In inches. Matplotlib's own layout would take longer than the drawing.
_PANEL_WIDTH = 5.0
_LEFT = 0.85
_RIGHT = 0.8
_BELOW = 0.55
_ABOVE = 0.35
_BAR_GAP = 0.1
_BAR_WIDTH = 0.14


class Panel(NamedTuple):
    title: str
    values: np.ndarray  # a map of the site
    style: dict[str, Any]  # for `imshow`
    track_m: Floats | None = None
    area: Bools | None = None  # the rest is paled


def map_figure(radio_map: RadioMap) -> Figure:
    """A volume gets a row for each of a few levels, the top one first."""
    return _figure(radio_map.site, _panels(radio_map, corrects=False, truth_dbm=None))


def drafted_picture(
    radio_map: RadioMap, corrects: bool, truth_dbm: Floats | None
) -> Callable[[Path, Floats | None], None]:
    """Lays the picture out before a plane's correction is known. The result saves it, given the corrected level.

    `truth_dbm` has a map for each transmitter.
    """
    figure = _figure(radio_map.site, _panels(radio_map, corrects, truth_dbm))

    def save(path: Path, corrected_dbm: Floats | None) -> None:
        for axes in figure.axes:
            if corrected_dbm is not None and axes.get_title() == _CORRECTED:
                axes.images[0].set_data(np.ma.masked_where(radio_map.site.blocked, corrected_dbm))
        figure.savefig(path, dpi=DOTS_PER_INCH)

    return save


def _panels(radio_map: RadioMap, corrects: bool, truth_dbm: Floats | None) -> list[Panel]:
    mean_dbm, std_db = radio_map.strongest
    free = radio_map.site.free
    track_m = radio_map.track_m if radio_map.source else None
    area = radio_map.area if radio_map.source else None
    low_dbm, high_dbm = np.percentile(mean_dbm[free], [0.5, 100])
    level_style = {"cmap": "viridis", "vmin": min(low_dbm, high_dbm - 1), "vmax": high_dbm}
    std_style = {"cmap": "magma", "vmin": 0, "vmax": std_db[free].max()}
    panels = [] if truth_dbm is None else [Panel("Truth (dBm)", truth_dbm.max(0), level_style)]
    panels.append(Panel("Mean (dBm)", mean_dbm, level_style, area=area))
    if corrects and not radio_map.serving:
        panels.append(Panel(_CORRECTED, mean_dbm, level_style, area=area))
    return [*panels, Panel("Uncertainty (dB) and track", std_db, std_style, track_m)]


def _figure(site: Site, panels: Sequence[Panel]) -> Figure:
    levels = _shown_levels(site)[::-1]
    figure = Figure((_PANEL_WIDTH * len(panels), 4 * len(levels) ** 0.9))
    for row, k in enumerate(levels):
        for column, panel in enumerate(panels):
            axes, bar = _add_axes(figure, site, len(levels), row, column)
            figure.colorbar(_draw(axes, site.level(k), _at_level(site, panel, k, levels)), cax=bar)
            axes.set_ylabel("" if column else "north (m)")
    return figure


def _add_axes(figure: Figure, site: Site, rows: int, row: int, column: int) -> tuple[Axes, Axes]:
    """For a map, as large as fits amid its place, and for its colour bar."""
    size = figure.get_size_inches()
    place = np.array([_PANEL_WIDTH, size[1] / rows])
    room = place - (_LEFT + _RIGHT, _BELOW + _ABOVE)
    sides_m = np.ptp(np.reshape(site.grid.bounds_m, (2, 2)), axis=0)
    width, height = sides_m * (room / sides_m).min()
    left, bottom = place * (column, rows - 1 - row) + (_LEFT, _BELOW) + (room - (width, height)) / 2
    bar_height = max(height, room[1] / 2)
    boxes = [
        (left, bottom, width, height),
        (left + width + _BAR_GAP, bottom + (height - bar_height) / 2, _BAR_WIDTH, bar_height),
    ]
    axes, bar = (figure.add_axes(tuple(box / np.tile(size, 2))) for box in boxes)
    return axes, bar


def _shown_levels(site: Site) -> list[int]:
    return np.unique(np.linspace(0, max(len(site.levels_m) - 1, 0), _MOST_ROWS).round().astype(int)).tolist()


def _at_level(site: Site, panel: Panel, k: int, shown: list[int]) -> Panel:
    """With the part of the track that is nearer to this level than to the others shown."""
    if not site.is_volume:
        return panel
    track_m = panel.track_m
    if track_m is not None and (flown := pieces(track_m)):
        step_m = max(min(site.grid.cell_m), sum(map(length_m, flown)) / _MOST_POINTS)
        track_m = joined([densified(one, step_m) for one in flown]) if len(track_m) < _MOST_POINTS / 10 else track_m
        nearest = np.take(shown, abs(site.level_coordinates(track_m[:, 2:]) - shown).argmin(1))
        track_m = np.where((nearest == k)[:, None], track_m, np.nan)
    area = None if panel.area is None else panel.area[k]
    return Panel(f"{panel.title}, at {site.levels_m[k]:.4g} m", panel.values[k], panel.style, track_m, area)


def _draw(axes: Axes, site: Site, panel: Panel) -> AxesImage:
    west, south, east, north = site.grid.bounds_m
    values = np.ma.masked_where(site.blocked, panel.values)
    image = axes.imshow(values, origin="lower", extent=(west, east, south, north), **panel.style)
    if panel.area is not None and (paled := ~panel.area & ~site.blocked).any():
        veil = np.dstack([np.ones((*values.shape, 3)), _PALING * paled])
        axes.imshow(veil, origin="lower", extent=image.get_extent(), interpolation="nearest")
    axes.set_title(panel.title, y=1)  # a given place saves measuring every label
    axes.set(xlabel="east (m)", facecolor="0.6")
    if panel.track_m is not None and len(panel.track_m):
        _draw_track(axes, site, panel.track_m)
    return image


def _draw_track(axes: Axes, site: Site, track_m: Floats) -> None:
    west, _, east, _ = site.grid.bounds_m
    shown_m = track_m[:: 1 + len(track_m) // _MOST_POINTS, :2]
    steps_m = np.nan_to_num(np.linalg.norm(np.diff(shown_m, axis=0), axis=1))
    width = float(np.clip(12 * (east - west) / (steps_m.sum() + 1e-9), 0.1, 0.7))  # a long track hides little
    style = "-" if is_track(site, shown_m) else "."
    axes.plot(*shown_m.T, style, color="cyan", lw=width, ms=1.5, scalex=False, scaley=False)
