"""A benchmark's result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def markdown(self) -> str:
        lines = ["| " + " | ".join(map(_text, row)) + " |" for row in (self.header, *self.rows)]
        return "\n".join([f"### {self.title}", "", lines[0], "|" + "---|" * len(self.header), *lines[1:], ""])


def with_spread(ratios: ArrayLike) -> str:
    """The mean of `[world, seed]` values, and how far one world's lie from one another: their pooled deviation."""
    values = np.asarray(ratios, float)
    if values.shape[1] < 2:
        return f"{values.mean():.3f}"
    return f"{values.mean():.3f} ± {np.sqrt(values.var(1, ddof=1).mean()):.3f}"


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"
    return str(value)
