"""Generated cities, as Mitsuba scenes: blocks of houses, a few towers and sometimes hills."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from radiomap_ros.arrays import Floats, Ints

Mesh = tuple[Floats, Ints]  # vertices, triangles
# Four base corners, four eaves, and the two ends of the ridge.
_HOUSE_FACES = np.array([
    *[(k, (k + 1) % 4, (k + 1) % 4 + 4) for k in range(4)], *[(k, (k + 1) % 4 + 4, k + 4) for k in range(4)],
    (4, 5, 9), (4, 9, 8), (6, 7, 8), (6, 8, 9), (5, 6, 9), (7, 4, 8),
])  # fmt: skip
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)] * 2 + [(-1, 0), (1, 0)]) / 2


def write_city(folder: Path, side_m: float, seed: int) -> Path:
    """Write a square city centred on the origin, and return its XML file."""
    rng = np.random.default_rng(seed)
    ground_m = _hills(rng, side_m)
    houses = _houses(rng, side_m, ground_m)
    roof_material = rng.choice(["metal", "concrete"])
    parts = [
        ("concrete", [_terrain(side_m, ground_m)]),
        ("marble", [(vertices, faces[:8]) for vertices, faces in houses]),
        (roof_material, [(vertices, faces[8:]) for vertices, faces in houses]),
    ]
    shapes = []
    for number, (material, meshes) in enumerate(parts):
        _write_obj(folder / f"part{number}.obj", meshes)
        shapes.append(
            f'<bsdf type="itu-radio-material" id="material{number}"><string name="type" value="{material}"/>'
            f'<float name="thickness" value="0.1"/></bsdf><shape type="obj" id="part{number}">'
            f'<string name="filename" value="part{number}.obj"/><boolean name="face_normals" value="true"/>'
            f'<ref id="material{number}" name="bsdf"/></shape>'
        )
    scene = folder / "city.xml"
    scene.write_text(f'<scene version="2.1.0">{"".join(shapes)}</scene>')
    return scene


def _hills(rng: np.random.Generator, side_m: float) -> Callable[[Floats], Floats]:
    count = rng.choice([0, 0, 1, 2, 3])
    tops = rng.uniform(-side_m / 2, side_m / 2, (count, 2))
    heights = rng.uniform(15, 70, count)
    widths = rng.uniform(0.1, 0.25, count) * side_m
    return lambda xy: (heights * np.exp(-((xy[..., None, :] - tops) ** 2).sum(-1) / widths**2)).sum(-1)


def _terrain(side_m: float, ground_m: Callable[[Floats], Floats], count: int = 40) -> Mesh:
    ticks = np.linspace(-side_m / 2, side_m / 2, count)
    xy = np.stack(np.meshgrid(ticks, ticks), -1).reshape(-1, 2)
    corner = np.arange(count**2).reshape(count, count)[:-1, :-1].reshape(-1, 1)
    return np.c_[xy, ground_m(xy)], np.r_[
        corner + np.array([0, 1, count + 1]), corner + np.array([0, count + 1, count])
    ]


def _houses(rng: np.random.Generator, side_m: float, ground_m: Callable[[Floats], Floats]) -> list[Mesh]:
    lot_m = rng.uniform(16, 45, 2)
    typical_m = rng.uniform(8, 24)
    tower_share = rng.choice([0.001, 0.004, 0.015])
    pitched_share = rng.choice([0, 0, 0.6])
    disorder = rng.choice([0, 0.4])
    bearing = rng.uniform(0, np.pi)
    per_block = rng.integers(2, 5)
    street_m = rng.uniform(10, 25)
    index = np.stack(np.meshgrid(*[np.arange(-60, 60)] * 2), -1).reshape(-1, 2)
    lots = _turned(index * lot_m + index // per_block * street_m, bearing)
    houses = []
    for centre in lots[(abs(lots) < side_m / 2).all(1) & (rng.random(len(lots)) < 0.85)]:
        height_m = rng.uniform(40, 110) if rng.random() < tower_share else typical_m * rng.lognormal(0, 0.3)
        ridge_m = height_m + rng.uniform(1, 5) * (rng.random() < pitched_share)
        outline = _turned(_CORNERS * lot_m * rng.uniform(0.7, 1, 2), bearing + rng.normal(0, disorder))
        z = ground_m(centre) + np.repeat([-10, height_m, ridge_m], [4, 4, 2])
        houses.append((np.c_[centre + outline, z], _HOUSE_FACES))
    return houses


def _turned(xy: Floats, angle: float) -> Floats:
    return xy @ Rotation.from_euler("z", angle).as_matrix()[:2, :2].T


def _write_obj(path: Path, meshes: list[Mesh]) -> None:
    firsts = np.cumsum([1] + [len(vertices) for vertices, _ in meshes[:-1]])
    with path.open("w") as file:
        np.savetxt(file, np.concatenate([vertices for vertices, _ in meshes]), "v %.2f %.2f %.2f")
        np.savetxt(
            file, np.concatenate([mesh[1] + first for mesh, first in zip(meshes, firsts, strict=True)]), "f %d %d %d"
        )
