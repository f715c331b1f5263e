"""How much of a long benchmark to run: RADIOMAP_BENCH_SCALE=0.1 makes it a tenth."""

import os


def scale() -> float:
    return float(os.environ.get("RADIOMAP_BENCH_SCALE", 1))


def seeds(count: int) -> range:
    return range(max(round(count * scale()), 1))
