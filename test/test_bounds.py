"""Each bound against dense algebra, on responses that are deliberately poor.

Random errors leave most bounds slack, so each also meets the error that it is tight on: weakening it fails a test.
"""

import itertools

import numpy as np
import pytest
from fields import random_field

from radiomap_ros.planning.search.bounds import Sheet, add_read, conditional_gain_bound, evaluate, shared_radius
from radiomap_ros.planning.search.condensation import Probes, condense
from radiomap_ros.planning.search.gain_bounds import Reach, continuation_bound
from radiomap_ros.planning.search.halo import HaloSource
from radiomap_ros.planning.search.iterative import PcgSource
from radiomap_ros.planning.search.responses import GRAM_LEFT, GRAM_RIGHT, LINEAR, QUADRATIC, SLIP

SHAPE = (11, 12)
BLOCK = (np.arange(3, 9)[:, None] * 12 + np.arange(3, 9)).ravel()
SOURCES = {
    "pcg-1": lambda belief: PcgSource(belief, [1]),
    "pcg-6": lambda belief: PcgSource(belief, [6]),
    "pcg-15": lambda belief: PcgSource(belief, [15]),
    "thinnest halo": lambda belief: HaloSource(belief, 0),
    "thin halo": lambda belief: HaloSource(belief, 0.4),
}


@pytest.fixture(params=itertools.product(SOURCES, range(4)), ids=str)
def case(request):
    source, seed = request.param
    field = random_field(seed, SHAPE, anchor=[0.02, 3][seed % 2])
    cells = BLOCK if seed < 2 else BLOCK[::3]
    return field, cells, SOURCES[source](field.belief).refined(cells), np.random.default_rng(seed)


def symmetric(upper, count):
    upper = upper[:, :count, :count]
    return np.triu(upper) + np.triu(upper, 1).transpose(0, 2, 1)


def sheet_of(responses, slots):
    sheet = Sheet.blank(len(responses.shift), 8)
    for slot in slots:
        add_read(sheet, slot, 1.0)
    return sheet, *evaluate(responses, sheet)


def test_proposition_2_bounds_every_entry(case):
    field, cells, responses, _ = case
    errors, block = responses.errors[:, :, :, None], (slice(None), *np.ix_(cells, cells))
    across = errors.transpose(0, 1, 3, 2)
    entry = (errors[:, LINEAR] + across[:, LINEAR]) / 2 + errors[:, QUADRATIC] * across[:, QUADRATIC]
    beta = errors[:, GRAM_LEFT] * across[:, GRAM_RIGHT] + across[:, GRAM_LEFT] * errors[:, GRAM_RIGHT]
    assert (abs(symmetric(responses.covariance, len(cells)) - field.covariance[block]) <= entry).all()
    assert (abs(symmetric(responses.gram, len(cells)) - field.gram[block]) <= beta).all()


def test_proposition_2_bounds_the_inverse_error_and_the_value(case):
    field, cells, responses, rng = case
    for _ in range(20):
        slots = rng.permutation(len(cells))[: rng.integers(1, 6)]
        (sheet, value, allowance), n = sheet_of(responses, slots), len(slots)
        block = (slice(None), *np.ix_(cells[slots], cells[slots]))
        innovation = field.covariance[block] + field.noise[:, None, None] * np.eye(n)
        drift = np.linalg.norm(innovation - np.linalg.inv(sheet.inverse[:, :n, :n]), 2, (1, 2))
        zeta = np.einsum("kij,kij->k", np.linalg.inv(innovation) - sheet.inverse[:, :n, :n], field.gram[block])
        assert (drift <= sheet.drift + 1e-12).all()
        assert (sheet.least <= np.linalg.eigvalsh(innovation)[:, 0] + 1e-12).all()
        assert (abs(zeta) <= sheet.kappa).all()
        assert abs(field.value(cells[slots]) - value) <= allowance


def test_corollary_1_bounds_differences_and_beats_separate_allowances(case):
    field, cells, responses, rng = case
    for common in [0, 1, 2, 3] * 4:
        order = rng.permutation(len(cells))
        first, second = order[:4], order[4 - common : 8 - common]
        (one, value, allowance), (other, rival, rival_allowance) = (
            sheet_of(responses, first),
            sheet_of(responses, second),
        )
        radius = shared_radius(responses, one, other)
        assert abs(field.value(cells[first]) - field.value(cells[second]) - value + rival) <= radius
        assert radius < allowance + rival_allowance if common else radius == pytest.approx(allowance + rival_allowance)


def test_lemma_1_bounds_every_continuation(case):
    field, cells, responses, rng = case
    reach = Reach(np.stack(np.divmod(cells, SHAPE[1]), 1), 9, np.full((1, len(cells)), np.inf), np.arange(len(cells)))
    prefix = rng.permutation(len(cells))[:2]
    sheet, rest = sheet_of(responses, prefix)[0], np.setdiff1d(range(len(cells)), prefix)
    best = max(field.value(cells[[*prefix, *more]]) for more in itertools.combinations(rest, 2))
    lemma, submodular = (
        continuation_bound(
            responses,
            reach._replace(gain=gain),
            sheet,
            gain[0].copy(),
            np.zeros(2),
            0.0,
        )
        for gain in (reach.gain, np.full_like(reach.gain, 1e99))
    )
    assert best - field.value(cells[prefix]) <= submodular <= lemma
    assert lemma == pytest.approx(sum(sorted(conditional_gain_bound(responses, sheet, j, False) for j in rest)[-2:]))


def test_each_cells_own_gain_after_a_prefix_is_bounded(case):
    field, cells, responses, rng = case
    for length in (1, 2, 3, 5):
        prefix, rest = np.split(rng.permutation(len(cells)), [length])
        sheet = sheet_of(responses, prefix)[0]
        gains = [field.value(cells[[*prefix, j]]) - field.value(cells[prefix]) for j in rest]
        assert (np.array([conditional_gain_bound(responses, sheet, j, True) for j in rest]) >= gains).all()


def exact(seed, noise):
    field = random_field(seed, SHAPE, noise=noise)
    responses = HaloSource(field.belief, 1000).refined(BLOCK)
    covariance, gram = (symmetric(upper, len(BLOCK)) for upper in (responses.covariance, responses.gram))
    return field, responses._replace(covariance=covariance, gram=gram)


@pytest.mark.parametrize("seed", range(3))
def test_the_worst_gram_error_meets_the_allowance_and_the_shared_radius(seed):
    field, responses = exact(seed, 0.5)
    first, second = [0, 1, 7, 20], [1, 7, 8, 30]
    weights = np.zeros((2, *responses.gram.shape))
    for weight, slots in zip(weights, (first, second), strict=True):
        weight[(slice(None), *np.ix_(slots, slots))] = sheet_of(responses, slots)[0].inverse[:, :4, :4]
    responses.errors[:, GRAM_LEFT], responses.errors[:, GRAM_RIGHT] = 0.01, 0.02
    truth = responses.gram.copy()
    responses.gram[:] = truth + 4e-4 * np.sign(weights[0])
    _, value, allowance = sheet_of(responses, first)
    assert 0.999 * allowance < value - field.value(BLOCK[first]) <= allowance
    responses.gram[:] = truth + 4e-4 * np.sign(weights[0] - weights[1])
    (one, value, _), (other, rival, _) = sheet_of(responses, first), sheet_of(responses, second)
    radius = shared_radius(responses, one, other)
    assert 0.999 * radius < value - rival - field.value(BLOCK[first]) + field.value(BLOCK[second]) <= radius


@pytest.mark.parametrize("kind", [LINEAR, QUADRATIC])
def test_the_worst_covariance_error_meets_kappa(kind):
    field, responses = exact(0, 0.5)
    responses.covariance[:, 5, 5] += 0.09
    responses.errors[:, kind, 5] += {LINEAR: 0.09, QUADRATIC: 0.3}[kind]
    _, value, allowance = sheet_of(responses, [5])
    assert 0.99 * allowance < field.value(BLOCK[[5]]) - value <= allowance


def test_a_shrunken_response_meets_lemma_1_when_noise_dominates():
    field, responses = exact(0, 1e6)
    responses.errors[:, SLIP, 30] = 0.2 * np.sqrt(responses.gram[:, 30, 30])
    responses.gram[:, 30] *= 0.8
    responses.gram[:, :, 30] *= 0.8
    bound = conditional_gain_bound(responses, sheet_of(responses, [2])[0], 30, False)
    assert 0.999 * bound < field.value(BLOCK[[2, 30]]) - field.value(BLOCK[[2]]) <= bound


@pytest.mark.parametrize("flaw", ["none", "gram", "variance"])
def test_the_worst_errors_meet_the_bound_on_a_cells_own_gain(flaw):
    field, responses = exact(0, 0.5)
    if flaw == "gram":
        responses.errors[:, GRAM_LEFT, 30] = responses.errors[:, GRAM_RIGHT, 30] = 0.02
        responses.errors[:, SLIP, 30] = 1.0
        responses.gram[:, 30, 30] -= 8e-4
    if flaw == "variance":
        responses.errors[:, QUADRATIC, 30] += 0.3
        responses.covariance[:, 30, 30] += 0.09
    bound = conditional_gain_bound(responses, sheet_of(responses, [2])[0], 30, True)
    assert 0.999 * bound < field.value(BLOCK[[2, 30]]) - field.value(BLOCK[[2]]) <= bound


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 19), (19, 2), (13, 22)])
def test_condensation_matches_dense_algebra(shape):
    field, rng = random_field(0, shape), np.random.default_rng(0)
    system, weights = field.belief.channels["0"].system, rng.random(shape)
    probes = Probes(rng.integers(-60, 70, (2, *shape)).clip(-1) // 2 * 2 + [[[0]], [[1]]], rng.random((2, *shape)))
    columns = ((probes.number[..., None] == np.arange(70)) * probes.entry[..., None]).sum(0).reshape(-1, 70)
    products = np.full((2, 70, 70), np.nan)
    condense(system, weights, probes, *products)
    solved = np.linalg.solve(system.matrix().toarray(), columns)
    assert symmetric(products, 70) == pytest.approx(
        np.array([columns.T @ solved, solved.T @ (weights.reshape(-1, 1) * solved)])
    )
