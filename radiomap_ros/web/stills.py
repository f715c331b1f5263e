"""Figures that need no script, and so print."""

import base64
from typing import Any, NamedTuple

import numpy as np

from radiomap_ros.analysis.layers import MapLayer, Scale
from radiomap_ros.web.scene import Lines, Scene

_MOST_KEYS = 12
_WIDE = 2.2  # the width over the height, from which a figure takes a whole row


class Still(NamedTuple):
    title: str
    image: str  # a data address
    bounds_m: tuple[float, ...]  # of that
    view_m: list[float]
    lines: dict[str, Lines]  # by their class in the style sheet
    masts_m: list[tuple[float, float]]
    marks: list[dict[str, Any]]
    scale: Scale
    unit: str
    keys: list[tuple[str, str]]  # the labels and colours of the commonest classes

    @property
    def is_wide(self) -> bool:
        west, south, east, north = self.view_m
        return east - west > _WIDE * (north - south)

    @property
    def text_m(self) -> float:
        west, south, east, north = self.view_m
        return max((east - west) / (64 if self.is_wide else 30), (north - south) / 36)

    @property
    def bar_m(self) -> float:
        """A round length for the scale."""
        wanted_m = min(6 * self.text_m, self.view_m[2] - self.view_m[0])
        decade_m = 10.0 ** np.floor(np.log10(wanted_m))
        return float(max(step * decade_m for step in (1, 2, 5) if step * decade_m <= wanted_m))


def stills_of(scene: Scene, k: int, keys: list[str], marked: str = "", tracked: str = "") -> list[Still]:
    """Of the layers of these keys that the scene has, at one level. One may have the marks, and one the track."""
    site = scene.site
    west, south, east, north = scene.view_m
    masts_m = [(x, y) for x, y, *_ in scene.masts_m.values() if west <= x <= east and south <= y <= north]
    layers = {layer.key: layer for layer in scene.layers}
    stills = []
    for layer in (layers[key] for key in keys if key in layers):
        marks = [mark for mark in scene.numbered if mark["level"] == k and layer.key == marked]
        lines = {
            "track": scene.tracks[k] if layer.key == tracked else [],
            "fence": scene.fence,
            "polygon": scene.polygon,
            "patch": [ring for mark in marks for ring in mark["rings"]],
        }
        title = layer.title + (f", at {site.levels_m[k]:.4g} m" if site.is_volume else "")
        image = f"data:image/png;base64,{base64.b64encode(layer.png(k, site.free, scene.area)).decode()}"
        stills.append(
            Still(
                title=title,
                image=image,
                bounds_m=site.grid.bounds_m,
                view_m=scene.view_m,
                lines=lines,
                masts_m=masts_m,
                marks=marks,
                scale=layer.scale,
                unit=layer.unit,
                keys=_keys(layer, scene),
            )
        )
    return stills


def _keys(layer: MapLayer, scene: Scene) -> list[tuple[str, str]]:
    if not layer.scale.labels:
        return []
    counts = np.bincount(layer.values[scene.area].astype(int))
    commonest = np.sort(np.argsort(-counts)[: min(_MOST_KEYS, np.count_nonzero(counts))])
    return [(layer.scale.labels[k], layer.scale.colours[k]) for k in commonest]
