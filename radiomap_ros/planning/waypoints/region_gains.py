"""What lies beyond the horizon of a few waypoints: where on the map readings will still pay."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from radiomap_ros.arrays import Bools, Floats, Ints
from radiomap_ros.belief.belief import Belief
from radiomap_ros.belief.dissection import Dissection
from radiomap_ros.belief.stencil import Stencil

_CELLS_PER_READING = 4  # about how many cells' gains one reading uses up
_REGION_CELLS = 4.0


@dataclass(frozen=True, eq=False)
class RegionGains:
    price: float  # what a reading should gain to be worth its share of the budget
    targets: Ints  # the wanted cells, those in the richest regions first

    @classmethod
    def of(cls, belief: Belief, wanted: Bools, readings_left: int) -> "RegionGains":
        """`wanted` is `[cells]`: those that may still be read."""
        gains = reading_gains(belief) * wanted.reshape(belief.grid.shape)
        price = float(np.quantile(gains, 1 - np.clip(_CELLS_PER_READING * readings_left / gains.size, 0.01, 0.5)))
        riches = gains * ndimage.gaussian_filter(np.maximum(gains - price, 0), _REGION_CELLS)
        order = np.argsort(-riches, axis=None)
        return cls(price, order[wanted[order]])


def reading_gains(belief: Belief) -> Floats:
    """`[row, column]` Δ of eq. 13 at every cell. ΣTΣ is −dΣ/dε for Λ + εT, so two factorisations give them all."""
    gains = np.zeros(belief.grid.size)
    for channel in belief.channels.values():
        system = channel.system
        step = 1e-3 * channel.floor().values().min() / belief.heaviest_weight
        variance = Dissection(system).variances()
        lower = Dissection(Stencil(system.diagonal + step * belief.weights, system.coupling)).variances()
        gains += (variance - lower) / step / (variance + 1 / channel.factors.noise.precision(1))
    return gains.reshape(belief.grid.shape)
