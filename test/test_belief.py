import numpy as np
import pytest
from fields import random_field

from radiomap_ros import Belief, Grid, RadiomapError
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors, Noise
from radiomap_ros.estimation.stationary import Membrane, fit_membrane, fit_noise

GRID = Grid((6, 8), (4.0, 3.0))


def plain_channel(noise):
    return Channel(Membrane(20.0, 30.0).factors(GRID, Evidence.empty(GRID.size), noise))


@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (90, 1), (50, 2), (7, 9), (23, 31)])
def test_posterior_matches_dense_algebra(shape):
    field = random_field(sum(shape), shape)
    mean = np.linalg.solve(field.precision, field.information[..., None]).reshape(2, *shape)
    variance = np.einsum("kii->ki", field.covariance)
    np.testing.assert_allclose(field.belief.mean_dbm(), mean, atol=1e-3)
    np.testing.assert_allclose(field.belief.posterior().mean_dbm, mean, atol=1e-8)
    np.testing.assert_allclose(field.belief.posterior().std_db.reshape(2, -1) ** 2, variance, rtol=1e-9)
    assert field.belief.risk() == pytest.approx((variance @ field.belief.weights.ravel()).sum())


@pytest.mark.parametrize("anchor", [1e-6, 1.0])
def test_floor_lies_under_the_precision_and_near_its_least_eigenvalue(anchor):
    field = random_field(3, (12, 15), channels=1, anchor=anchor)
    floor = field.belief.channels["0"].floor().values().ravel()
    assert np.linalg.eigvalsh(field.precision[0] - np.diag(floor))[0] > -1e-12
    assert floor.min() > 0.3 * np.linalg.eigvalsh(field.precision[0])[0]


def test_fading_matches_a_dense_model_with_a_fading_term_in_every_cell():
    channel, cells = plain_channel(Noise(2.0, 5.0)), np.array([3, 3, 3, 20, 41])
    levels = np.array([-70.0, -72, -75, -90, -81])
    prior = np.linalg.inv(channel.factors.stencil.matrix().toarray()) + 5 * np.eye(GRID.size)
    gain = prior[:, cells] @ np.linalg.inv(prior[np.ix_(cells, cells)] + 2 * np.eye(5))
    channel.assimilate(cells, levels)
    mean, std = channel.posterior()
    np.testing.assert_allclose(mean.ravel(), -80 + gain @ (levels + 80))
    np.testing.assert_allclose(std.ravel() ** 2, np.diag(prior - gain @ prior[cells]))


def test_hovering_adds_no_false_certainty_next_door():
    brief, long = plain_channel(Noise(4.0, 4.0)), plain_channel(Noise(4.0, 4.0))
    brief.assimilate(np.full(10, 20), -70.0)
    long.assimilate(np.full(10_000, 20), -70.0)
    assert long.posterior().std_db.flat[21] > 0.99 * brief.posterior().std_db.flat[21]


def test_silence_is_evidence_of_a_lower_level_but_never_of_an_exact_one():
    channel = plain_channel(Noise(1.0))
    channel.assimilate(np.full(500, 20), -100.0, censored=True)
    mean, std = channel.posterior()
    assert mean.flat[20] < -100
    assert std.flat[20] > 3


def test_fits_recover_the_model_that_drew_the_readings():
    grid, rng, noise = Grid((40, 50), (4.0, 5.0)), np.random.default_rng(0), Noise(4.0)
    evidence = Evidence.empty(grid.size)
    precision = Membrane(12.0, 40.0).factors(grid, evidence, noise).stencil.matrix().toarray()
    truth = -60 + np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=grid.size))
    cells = rng.integers(grid.size, size=2500)
    evidence.add(cells, truth[cells] + rng.normal(0, 2, len(cells)))
    assert fit_noise(grid, evidence).reading == pytest.approx(4, rel=0.15)
    assert fit_membrane(grid, evidence, noise).scale == pytest.approx(12, rel=0.3)


def test_factors_survive_their_bytes():
    channel = random_field(0).belief.channels["1"]
    copy = Channel(Factors.from_bytes(channel.factors.to_bytes()), channel.evidence)
    np.testing.assert_array_equal(copy.posterior(), channel.posterior())


@pytest.mark.parametrize(
    ("cell", "level"), [(-1, -70), (63, -70), (1.5, -70), (3, np.nan), ([1, 2], [-70, np.inf]), (3, 1e9)]
)
def test_a_bad_reading_is_refused_and_changes_nothing(cell, level):
    belief = random_field(0, channels=1).belief
    before = belief.posterior()
    with pytest.raises(RadiomapError):
        belief.assimilate(cell, level)
    np.testing.assert_array_equal(belief.posterior(), before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edge_scale": -1.0}, "edge_scale must be positive"),
        ({"node_precision": 0.0}, "node_precision"),
        ({"node_mean": np.zeros(5)}, "node_mean must be 48"),
        ({"edges": [[7, 8]]}, "neighbouring"),
        ({"noise_variance": 0}, "noise"),
    ],
)
def test_bad_factors_are_refused_by_name(change, message):
    good = {"node_mean": -70, "node_precision": 1, "edges": GRID.edges(), "edge_scale": 1, "edge_precision": 1}
    with pytest.raises(RadiomapError, match=message):
        Belief.from_factors(GRID, **good | change)
