"""Blocked cross-validation of a run, on its own readings."""

from typing import NamedTuple

import numpy as np

from radiomap_ros.belief.answers import Z90, answer
from radiomap_ros.belief.channel import Channel, Posterior
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.estimation.estimator import Estimator
from radiomap_ros.estimation.holdout import EXAM, Holdout
from radiomap_ros.estimation.stationary import FEWEST_CELLS
from radiomap_ros.readings import Readings


class Score(NamedTuple):
    """Of held-out readings. Each measured cell counts once, so that a hover does not speak for the site."""

    rmse_db: float
    spread_db: float  # the RMSE of the mean level
    bias_db: float
    within: float  # the share inside their 90% interval


def cross_validate(estimator: Estimator, readings: Readings) -> Score | None:
    """For one transmitter; None if it has too few cells. Each fold's prior is selected and fitted without that fold."""
    site = estimator.site
    cells = site.grid.cells(readings.xy_m)
    evidence = Evidence.empty(site.grid.size)
    evidence.add(cells, readings.rss_dbm, readings.censored, readings.los)
    holdout = Holdout(site.grid.shape, cells)
    heard = ~readings.censored
    weights = (heard & np.isin(holdout.folds, EXAM)) / evidence.count[cells]
    if len(np.unique(cells[heard])) < FEWEST_CELLS or not (holdout.complete and weights.any()):
        return None
    error_db, deviation_db = np.zeros((2, len(readings)))
    for fold in EXAM:
        held = holdout.folds == fold
        kept = evidence.without(cells[held])
        factors = estimator.select(kept).factors(site, kept)
        posterior = Posterior(*(part[None] for part in Channel(factors, kept).posterior()))
        answers = answer(site, posterior, [factors.noise], readings.xy_m[held])
        error_db[held] = answers.mean_dbm[0] - readings.rss_dbm[held]
        deviation_db[held] = answers.reading_std_db[0]
    weights /= weights.sum()
    spread_db = readings.rss_dbm - weights @ readings.rss_dbm
    return Score(
        rmse_db=float(np.sqrt(weights @ error_db**2)),
        spread_db=float(np.sqrt(weights @ spread_db**2)),
        bias_db=float(weights @ error_db),
        within=float(weights @ (abs(error_db) <= Z90 * deviation_db)),
    )
