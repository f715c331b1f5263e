"""The one way in which readings are held out: in square blocks, because neighbours along a track flatter any method."""

import numpy as np

from radiomap_ros.arrays import Ints

FOLDS = 4
TUNING = (0, 1)  # the folds that may set a share or a width
EXAM = (2, 3)  # and those that may score the result
_BLOCKS_ACROSS = 16


class Holdout:
    """Deals the blocks of some cells into folds. `blocks` and `folds` go with `cells`, which may repeat."""

    def __init__(self, shape: tuple[int, int], cells: Ints, seed: int = 0) -> None:
        self.cells = cells
        self.blocks = block_of(shape, cells)
        distinct, places = np.unique(self.blocks, return_inverse=True)
        self.folds: Ints = np.random.default_rng(seed).permutation(len(distinct))[places] % FOLDS
        self.complete = len(distinct) >= FOLDS  # no fold is empty

    def held(self, fold: int) -> Ints:
        return self.cells[self.folds == fold]


def block_of(shape: tuple[int, int], cells: Ints) -> Ints:
    side = max(2, max(shape) // _BLOCKS_ACROSS)
    rows, columns = np.divmod(cells, shape[1])
    return rows // side * shape[1] + columns // side
