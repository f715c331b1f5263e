import numpy as np
import pytest
import torch

from radiomap_ros import RadiomapError
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors, Noise
from radiomap_ros.belief.stencil import Stencil
from radiomap_ros.bench.kriging import krige
from radiomap_ros.estimation.generator.conditioning import solve, stencil
from radiomap_ros.estimation.generator.network import Generator
from radiomap_ros.estimation.generator.pretraining import pretrain
from radiomap_ros.estimation.generator.site_generator import SiteGenerator
from radiomap_ros.estimation.weights import load_weights, shipped
from radiomap_ros.sim.corpus import recipes
from radiomap_ros.sim.world import BUNDLED, World
from radiomap_ros.site.grid import STEPS, Grid, edge_ends

WORLD, NOISE = World.load(BUNDLED), Noise(0.25)


def scattered(share, offset_db=0.0):
    rng, evidence = np.random.default_rng(0), Evidence.empty(WORLD.grid.size)
    cells = rng.permutation(np.flatnonzero(~WORLD.blocked))[: int(share * WORLD.grid.size)]
    evidence.add(cells, WORLD.total_dbm.flat[cells] + rng.normal(offset_db, 0.5, len(cells)))
    return evidence


def test_differentiable_solves_match_the_belief_built_from_the_same_edges():
    torch.manual_seed(0)
    grid, network = Grid((5, 7), (1, 1)), load_weights(Generator, shipped("generator"))[0]
    seen = (torch.rand(1, 5, 7) < 0.3).float()
    generated = network(torch.randn(1, 5, 7) * 5, seen, torch.ones(1, 5, 7))
    mean, anchor, scale, weight = (part[0].detach().numpy() for part in generated[:4])
    by_edge = [
        np.concatenate([part[k][edge_ends(step)[0]].ravel() for k, step in enumerate(STEPS)])
        for part in (scale, weight)
    ]
    dense = np.linalg.inv(
        Factors.from_edges(grid, (mean, anchor), (grid.edges(), *by_edge), NOISE).stencil.matrix().toarray()
    )
    shift, variance = solve(*stencil(generated), seen)
    np.testing.assert_allclose(variance.detach().ravel(), dense.diagonal(), rtol=2e-3)
    np.testing.assert_allclose(shift.detach().ravel(), dense @ seen.ravel().numpy(), rtol=2e-3)
    variance.sum().backward()
    assert network.embed.matrix.grad.abs().sum() > 0


def test_shipped_weights_beat_the_fitted_gp_with_honest_intervals():
    evidence = scattered(0.08)
    mean, std = Channel(SiteGenerator(~WORLD.blocked).factors(evidence, NOISE), evidence).posterior()
    kriged = krige(WORLD.grid.centres(evidence.cells), evidence.level_dbm(evidence.cells), WORLD.grid.centres())
    assert WORLD.rmse_db(mean) < 0.95 * WORLD.rmse_db(kriged)
    assert 0.85 < np.mean((abs(mean - WORLD.total_dbm) < 1.645 * std)[~WORLD.blocked]) < 0.95
    assert shipped("generator").stat().st_size < 5e6


def test_a_db_offset_moves_the_mean_and_nothing_else():
    plain, raised = (SiteGenerator(~WORLD.blocked).factors(scattered(0.05, offset), NOISE) for offset in (0, 140))
    np.testing.assert_allclose(raised.mean, plain.mean + 140, atol=0.01)
    np.testing.assert_allclose(raised.diagonal, plain.diagonal, rtol=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (33, 2), (17, 23)])
def test_any_shape_gives_a_proper_belief_from_one_reading(shape):
    evidence = Evidence.empty(shape[0] * shape[1])
    evidence.add(np.array([0]), -63.0)
    factors = SiteGenerator(np.ones(shape, bool)).factors(evidence, NOISE)
    assert np.linalg.eigvalsh(Stencil(factors.diagonal, factors.coupling).matrix().toarray())[0] > 0
    assert Channel(factors, evidence).posterior().mean_dbm[0, 0] == pytest.approx(-63, abs=1.5)


def test_the_papers_network_learns_from_the_site_alone():
    generator, evidence = SiteGenerator(~WORLD.blocked, "none"), scattered(0.1)
    before = generator.factors(evidence, NOISE)
    assert generator.adapt([(evidence, NOISE)], 6)
    assert not np.allclose(generator.factors(evidence, NOISE).diagonal, before.diagonal)


@pytest.mark.parametrize("rate", [0.05, 1e30])
def test_a_worse_or_broken_adaptation_is_dropped(rate):
    generator, evidence = SiteGenerator(~WORLD.blocked), scattered(0.1)
    before, generator._rate = generator.factors(evidence, NOISE), rate
    assert not generator.adapt([(evidence, NOISE)], 3)
    np.testing.assert_array_equal(generator.factors(evidence, NOISE).mean, before.mean)


def test_pretraining_checkpoints_and_resumes(tmp_path):
    square = [
        np.pad(part, [(0, 0)] * (part.ndim - 2) + [(0, 56), (0, 32)], "reflect")
        for part in (WORLD.rss_dbm, WORLD.blocked)
    ]
    out, lines = tmp_path / "weights.safetensors", []
    pretrain([square], [square], out, 3, lines.append)
    assert load_weights(Generator, out)[0].heads.weight.abs().sum() > 0
    pretrain([square], [square], out, 3, lines.append)
    assert len(lines) == 1


def test_a_pickle_is_refused(tmp_path):
    torch.save({}, tmp_path / "weights.pt")
    with pytest.raises(RadiomapError, match="does not hold Generator weights"):
        SiteGenerator(~WORLD.blocked, str(tmp_path / "weights.pt"))


def test_no_test_scene_is_trained_or_selected_on():
    scenes = {split: {scene for scene, _ in recipes(split)} for split in ("train", "validation", "test")}
    assert scenes["test"] == {"etoile", "san_francisco"}
    assert not scenes["test"] & (scenes["train"] | scenes["validation"])
