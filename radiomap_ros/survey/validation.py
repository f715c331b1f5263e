"""Blocked cross-validation of a run's map, on its own readings."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from radiomap_ros import background
from radiomap_ros.arrays import Bools, Floats, Ints
from radiomap_ros.belief.answers import Z90
from radiomap_ros.estimation.holdout import EXAM, Holdout
from radiomap_ros.estimation.stationary import FEWEST_CELLS
from radiomap_ros.progress import announce
from radiomap_ros.readings import Readings, numbered
from radiomap_ros.survey.radio_map import RadioMap
from radiomap_ros.survey.run import MemoryRun
from radiomap_ros.survey.survey import Survey


class Score(NamedTuple):
    """Of held-out readings. Each measured cell counts once, so that a hover does not speak for the site."""

    rmse_db: float
    spread_db: float  # the RMSE of the mean level
    bias_db: float
    within: float  # the share inside their 90% interval


class Scores(NamedTuple):
    """Each is None where there are too few places to hold any out."""

    strongest: Score | None
    best_server: float | None  # the share of held-out cells where it is right
    transmitters: dict[str, Score | None]


class _Predicted(NamedTuple):
    """At readings. A level is `[2, reading]`: its mean and a reading's deviation, or NaN where there is no answer."""

    own: Floats  # the level of each one's transmitter
    strongest: Floats
    right: Bools  # whether its transmitter is taken for the best server

    @classmethod
    def blank(cls, count: int) -> "_Predicted":
        return cls(np.full((2, count), np.nan), np.full((2, count), np.nan), np.zeros(count, bool))


def cross_validate(survey: Survey, corrected: bool = False) -> Scores:
    """The whole map is made again without each fold, priors and all, and then asked as a query would."""
    readings = survey.calibrated(survey.journal.readings(mapped_only=True))
    cells = survey.site.grid.cells(readings.xy_m)
    predicted = _held_out(survey, readings, cells, corrected)
    names = numbered(readings.transmitter, {name: k for k, name in enumerate(survey.transmitters)})
    heard = ~readings.censored
    serving = survey.strongest_of(readings) & heard
    weights = _weights(cells, serving, np.isfinite(predicted.strongest[0]))
    return Scores(
        strongest=_score(readings, cells, serving, predicted.strongest),
        best_server=None if weights is None else float(weights @ predicted.right),
        transmitters={
            name: _score(readings, cells, heard & (names == k), predicted.own)
            for k, name in enumerate(survey.transmitters)
        },
    )


def _held_out(survey: Survey, readings: Readings, cells: Ints, corrected: bool) -> _Predicted:
    """Each reading of the exam's two folds, by the map that lacks its fold."""
    predicted = _Predicted.blank(len(readings))
    holdout = Holdout(survey.site.grid.shape, cells)
    if not holdout.complete or len(np.unique(cells)) < FEWEST_CELLS:
        return predicted
    announce("cross-validating")
    first, second = (holdout.folds == fold for fold in EXAM)
    predict = partial(_predicted, survey, survey.masts_m, readings, corrected)
    with background.started(partial(predict, first)) as wait:
        parts = [(second, predict(second)), (first, wait())]
    for held, part in parts:
        for whole, values in zip(predicted, part, strict=True):
            whole[..., held] = values
    return predicted


def _predicted(
    survey: Survey, masts_m: Mapping[str, Sequence[float]], readings: Readings, corrected: bool, held: Bools
) -> _Predicted:
    made = _map_of(survey, masts_m, readings[~held], corrected)
    asked = readings[held]
    points_m = survey.site.points_of(readings)[held]
    own = np.full((2, len(asked)), np.nan)
    for name in made.transmitters:
        rows = asked.transmitter == name
        own[:, rows] = _level(made.of(name).best_answers(points_m[rows], asked.heading_deg[rows]))
    answers = made.best_answers(points_m, asked.heading_deg)
    return _Predicted(own, _level(answers), answers.get("best_server", asked.transmitter) == asked.transmitter)


def _map_of(survey: Survey, masts_m: Mapping[str, Sequence[float]], readings: Readings, corrected: bool) -> RadioMap:
    with closing(Survey.begin(survey.site, survey.settings, prior=survey.prior)) as fold:
        fold.journal.set_note("tx_position_m", masts_m)
        fold.expect(survey.transmitters)
        fold.assimilate(readings)
        fold.refresh(every=1)
        made = RadioMap.of_run(fold.journal, fold.solved(), MemoryRun(fold, {}, readings.xy_m))
        return made.corrected() if corrected else made


def _level(answers: dict[str, np.ndarray]) -> Floats:
    return np.array([answers["mean_dbm"], answers["reading_std_db"]])


def _weights(cells: Ints, rows: Bools, held: Bools) -> Floats | None:
    if len(np.unique(cells[rows])) < FEWEST_CELLS or not (rows & held).any():
        return None
    weights = (rows & held) / np.maximum(np.bincount(cells, rows), 1)[cells]
    return weights / weights.sum()


def _score(readings: Readings, cells: Ints, rows: Bools, predicted: Floats) -> Score | None:
    if (weights := _weights(cells, rows, np.isfinite(predicted[0]))) is None:
        return None
    mean_dbm, deviation_db = np.nan_to_num(predicted)
    error_db = mean_dbm - readings.rss_dbm
    spread_db = readings.rss_dbm - weights @ readings.rss_dbm
    return Score(
        rmse_db=float(np.sqrt(weights @ error_db**2)),
        spread_db=float(np.sqrt(weights @ spread_db**2)),
        bias_db=float(weights @ error_db),
        within=float(weights @ (abs(error_db) <= Z90 * deviation_db)),
    )
