"""Which prior one channel's own readings favour: their noise, and how far to trust the network."""

from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.answers import Z90
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.estimation.gaussian_process import Process
from radiomap_ros.estimation.holdout import TUNING, Holdout
from radiomap_ros.estimation.priors import (
    BlendedPrior,
    GaussianProcessPrior,
    Generate,
    GeneratorPrior,
    MembranePrior,
    Prior,
    kriged_dbm,
)
from radiomap_ros.estimation.stationary import FEWEST_CELLS, fit_membrane, fit_stationary, speaks_for_map
from radiomap_ros.settings.model import ModelSettings
from radiomap_ros.site.site import Site

_TYPICAL_SHARE = 0.85  # the network's, before any reading is held out
_SHARE_SPREAD = 0.25  # about that
_WIDENING_SPREAD = 0.6  # likewise, of the widening's logarithm
_CELLS_PER_VOTE = 2  # neighbours err together
_LEAST_COVERAGE_ERROR = 0.01  # other gaps are not quite like the held-out ones
_CELLS_FOR_ONE_FOLD = 6000


class Selection(NamedTuple):
    prior: Prior
    noise: Noise  # as given or fitted
    cells: int  # measured when it was made


class _Errors(NamedTuple):
    """At held-out cells."""

    cells: Ints
    blocks: Ints
    network_db: Floats
    kriged_db: Floats
    network_std_db: Floats


def select_prior(site: Site, evidence: Evidence, settings: ModelSettings, generate: Generate) -> Selection:
    """With a stated noise, the network stands unless it clearly loses. Otherwise the two means are blended."""
    cells = evidence.cells
    given = Noise(settings.noise_db**2) if settings.noise_db else None
    few = len(cells) < 4 * FEWEST_CELLS or not speaks_for_map(site.grid, cells)
    uncontested = settings.factors == "learned" or (settings.factors == "auto" and few)
    if given and uncontested:
        return Selection(GeneratorPrior(generate, given), given, len(cells))
    noise, process = fit_stationary(site.grid, evidence, given)
    network = GeneratorPrior(generate, noise)
    holdout = Holdout(site.grid.shape, cells)
    prior: Prior
    if settings.factors == "learned":
        prior = network
    elif settings.factors == "stationary" or few or not process or not holdout.complete:
        prior = _stationary(site, evidence, process, noise)
    elif given:
        errors = _held_out_errors(site, evidence, network, process, holdout, TUNING[:1])
        prior = _stationary(site, evidence, process, noise) if _clearly_loses(errors) else network
    else:
        folds = TUNING[:1] if len(cells) > _CELLS_FOR_ONE_FOLD else TUNING
        errors = _held_out_errors(site, evidence, network, process, holdout, folds)
        prior = _blended(network, process, errors, noise.reading / evidence.count[errors.cells])
    return Selection(prior, noise, len(cells))


def _stationary(site: Site, evidence: Evidence, process: Process | None, noise: Noise) -> Prior:
    membrane = fit_membrane(site.grid, evidence, noise)
    return GaussianProcessPrior(process, membrane, noise) if process else MembranePrior(membrane, noise)


def _held_out_errors(
    site: Site, evidence: Evidence, network: GeneratorPrior, process: Process, holdout: Holdout, folds: tuple[int, ...]
) -> _Errors:
    parts = []
    for fold in folds:
        held = holdout.held(fold)
        kept = evidence.without(held)
        mean_dbm, std_db = Channel(network.factors(site, kept), kept).posterior()
        level_dbm = evidence.level_dbm(held)
        network_db = mean_dbm.flat[held] - level_dbm
        kriged_db = kriged_dbm(process, site, kept, network.noise).flat[held] - level_dbm
        parts.append((held, holdout.blocks[holdout.folds == fold], network_db, kriged_db, std_db.flat[held]))
    return _Errors(*map(np.concatenate, zip(*parts, strict=True)))


def _clearly_loses(errors: _Errors) -> bool:
    """One fold is a noisy judge, so the network must lose by two standard errors over the blocks."""
    losses = np.bincount(errors.blocks, errors.network_db**2 - errors.kriged_db**2)
    return bool(losses.sum() > 2 * np.linalg.norm(losses))


def _blended(network: GeneratorPrior, process: Process, errors: _Errors, noise_db2: Floats) -> BlendedPrior:
    share = _network_share(errors.network_db, errors.kriged_db, errors.blocks)
    blended_db = errors.kriged_db + share * (errors.network_db - errors.kriged_db)
    return BlendedPrior(network, process, share, _widening(blended_db, errors.network_std_db, noise_db2))


def _network_share(network: Floats, kriged: Floats, blocks: Ints) -> float:
    """The share with the least held-out error, drawn toward the typical one by as much as the blocks disagree."""
    apart = kriged - network
    size = apart @ apart + 1e-9
    best = apart @ kriged / size
    variance = np.sum(np.bincount(blocks, apart * (kriged - best * apart)) ** 2) / size**2
    share = _TYPICAL_SHARE + (best - _TYPICAL_SHARE) / (1 + variance / _SHARE_SPREAD**2)
    return round(float(np.clip(share, 0, 1)), 2)


def _widening(errors: Floats, std_db: Floats, noise: Floats) -> float:
    """The factor on the map's variance that brings its intervals to 90%, drawn toward one where that says little."""
    logs = np.linspace(-2.5, 2.5, 51)
    coverage = np.array([np.mean(errors**2 <= Z90**2 * (np.exp(log) * std_db**2 + noise)) for log in logs])
    variance = 0.9 * 0.1 * _CELLS_PER_VOTE / len(errors) + _LEAST_COVERAGE_ERROR**2
    return float(np.exp(logs[np.argmin((coverage - 0.9) ** 2 / variance + (logs / _WIDENING_SPREAD) ** 2)]))
