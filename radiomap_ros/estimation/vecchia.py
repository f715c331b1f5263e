"""Maximum likelihood for a stationary covariance, at a cost that does not grow with the number of readings."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.spatial import KDTree

from radiomap_ros.arrays import Floats, Ints


class Vecchia:
    """Each of a few hundred points, conditioned on its nearest predecessors in a random order."""

    def __init__(self, xy_m: Floats, values: Floats, neighbours: int = 12, most_groups: int = 500) -> None:
        rng = np.random.default_rng(0)
        order = rng.permutation(len(xy_m))
        neighbours = min(neighbours, len(xy_m) // 2)
        ranks = np.sort(neighbours + rng.permutation(len(xy_m) - neighbours)[:most_groups])
        self.groups = conditioning_groups(xy_m, order, ranks, neighbours)
        distance = np.linalg.norm(xy_m[self.groups][:, :, None] - xy_m[self.groups][:, None], axis=-1)
        self._distances_m, places = np.unique(distance.round(6), return_inverse=True)
        self._places = places.reshape(distance.shape)
        self._values = (values - values.mean())[self.groups]

    def fit(
        self,
        covariance: Callable[[Floats, Floats], Floats],
        nugget: Callable[[Floats], Floats],
        start: Sequence[float],
        bounds: Sequence[tuple[float, float]],
    ) -> Floats:
        """The positive parameters p of `covariance(distance_m, p)` and of `nugget(p)`, each point's own variance."""
        identity = np.eye(self.groups.shape[1])

        def loss(log_p: Floats) -> float:
            p = np.exp(log_p)
            joint = covariance(self._distances_m, p)[self._places] + identity * nugget(p)[self.groups][:, None]
            root = np.linalg.cholesky(joint)
            white = self._values.copy()
            for k in range(len(identity)):
                white[:, k] = (white[:, k] - np.einsum("ij,ij->i", root[:, k, :k], white[:, :k])) / root[:, k, k]
            return float(np.mean(np.log(root[:, -1, -1]) + white[:, -1] ** 2 / 2))

        first = np.log(np.clip(start, *np.transpose(bounds)))
        options = {"maxiter": 25, "ftol": 1e-5}
        return np.exp(minimize(loss, first, method="L-BFGS-B", bounds=np.log(bounds), options=options).x)


def conditioning_groups(xy_m: Floats, order: Ints, ranks: Ints, neighbours: int) -> Ints:
    """`[rank, member]`: near points that come earlier in `order`, then the point of that rank. Ranks ascend."""
    groups = []
    # Points of similar rank share one tree of their common predecessors.
    octave = np.floor(4 * np.log2(ranks))
    for batch in np.split(ranks, np.flatnonzero(np.diff(octave)) + 1):
        _, nearest = KDTree(xy_m[order[: batch[0]]]).query(xy_m[order[batch]], neighbours)
        groups.append(order[np.c_[nearest, batch]])
    return np.concatenate(groups)


def fit_variances(parts: Floats, fixed: Floats, values: Floats, steps: int = 6) -> Floats:
    """The weights θ ≥ 0 of the covariance `fixed + Σ θ[k] parts[k]`, by Fisher scoring.

    `parts` is `[part, group, member, member]` and `values` is `[group, member]`; the last member is the one predicted.
    """
    weights = np.full(len(parts), values.var() / len(parts) + 1e-3)
    for _ in range(steps):
        whiten = _inverted(np.linalg.cholesky(fixed + np.tensordot(weights, parts, 1)))
        white = (whiten @ values[..., None])[..., 0]
        rows = (whiten @ (parts @ whiten[:, -1, :, None]))[..., 0]  # the last row of each part, whitened
        own = rows[..., -1]
        flat = rows.reshape(len(parts), -1)
        score = (rows * white).sum(2) @ white[:, -1] - own @ (white[:, -1] ** 2 + 1) / 2
        information = flat @ flat.T - own @ own.T / 2
        unit = np.sqrt(information.diagonal()) + 1e-12
        root = np.linalg.cholesky(information / np.outer(unit, unit) + 1e-6 * np.eye(len(parts)))
        target = root.T @ (weights * unit) + np.linalg.solve(root, score / unit)
        best = nnls(root.T, target, maxiter=1000)[0] / unit
        weights += 0.75 * (best - weights)  # a full step can drop a part that is needed
    return weights


def _inverted(lower: Floats) -> Floats:
    """Many small triangular matrices, a row of all at a time: `np.linalg.inv` would factorise each again."""
    inverse = np.zeros_like(lower)
    for k in range(lower.shape[1]):
        inverse[:, k, :k] = -(lower[:, None, k, :k] @ inverse[:, :k, :k])[:, 0]
        inverse[:, k, k] = 1
        inverse[:, k] /= lower[:, k, k, None]
    return inverse


def matern(distance_m: Floats, variance: float, length_m: float) -> Floats:
    """The Matérn-3/2 covariance."""
    scaled = distance_m * (3**0.5 / length_m)
    return variance * (1 + scaled) * np.exp(-scaled)


def two_scales(distance_m: Floats, p: Floats) -> Floats:
    """A smooth field (Matérn-3/2: variance p[0], length p[1]) plus a rough one (exponential: p[2], p[3])."""
    return matern(distance_m, p[0], p[1]) + p[2] * np.exp(-distance_m / p[3])
