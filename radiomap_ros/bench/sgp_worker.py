"""A script for the Python that has sgptools: `python -I sgp_worker.py TASK.npz RESULT.npz` plans and replans a path."""

import sys
import time
from typing import Any

import numpy as np

_UNIT_M = 100.0  # sgptools' defaults suit coordinates near one
_REPLANS = 2


def main(task_path: str, result_path: str) -> None:
    import gpflow
    import tensorflow as tf
    from sgptools.core.transformations import IPPTransform
    from sgptools.methods import ContinuousSGP
    from sgptools.utils.gpflow import get_model_params
    from sgptools.utils.misc import get_inducing_pts
    from sgptools.utils.tsp import run_tsp

    task = np.load(task_path)
    area = task["area_m"] / _UNIT_M
    home = task["home_m"][None] / _UNIT_M
    budget = task["distance_m"] / _UNIT_M
    levels = (task["rss_dbm"] - task["rss_dbm"].mean()) / task["rss_dbm"].std()
    _, noise, kernel = get_model_params(
        task["xy_m"] / _UNIT_M, levels[:, None], kernel=gpflow.kernels.Matern32(), verbose=False
    )

    class RoundTrip(IPPTransform):
        def distance(self, points: Any) -> Any:
            return super().distance(tf.concat([points, home], 0))

    count = int(task["waypoints"])
    (path,), _ = run_tsp(get_inducing_pts(area, count, seed=0), start_nodes=home, end_nodes=home, time_limit=10)
    transform = RoundTrip(3, float(budget), Xu_fixed=home[None], aggregate_fov=True, constraint_weight=250.0)
    method = ContinuousSGP(count + 1, area, kernel, noise, transform, X_init=path[:-1])
    seconds = []
    for stage in range(_REPLANS + 1):
        transform.update_Xu_fixed(path[None, : 1 + stage * count // (_REPLANS + 1)])
        start = time.perf_counter()
        (path,) = method.optimize()
        seconds.append(time.perf_counter() - start)
    np.savez(result_path, track_m=np.vstack([path, home]) * _UNIT_M, replans_s=seconds[1:])


if __name__ == "__main__":
    main(*sys.argv[1:])
