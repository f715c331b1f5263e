"""Traced worlds, as HGAT's training takes them."""

import numpy as np

from radiomap_ros.estimation.correction.examples import Scene
from radiomap_ros.sim.world import World


def scene_of(world: World) -> Scene:
    masts = np.c_[world.tx_position_m[:, :2], world.altitude_m - world.tx_position_m[:, 2]]
    return Scene(world.grid, ~world.blocked, world.rss_dbm, world.los, masts)
