import json

import numpy as np
import pytest
import torch
from recordings import radiomap

from radiomap_ros import RadiomapError
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Factors, Noise
from radiomap_ros.belief.stencil import Stencil
from radiomap_ros.bench.kriging import krige
from radiomap_ros.estimation.estimator import Estimator
from radiomap_ros.estimation.generator.conditioning import posterior_mean, solve
from radiomap_ros.estimation.generator.examples import Examples, Traced
from radiomap_ros.estimation.generator.network import Generator, stencil
from radiomap_ros.estimation.generator.pretraining import pretrain
from radiomap_ros.estimation.generator.site_generator import SiteGenerator
from radiomap_ros.estimation.generator.symmetry import SYMMETRIES
from radiomap_ros.estimation.trainable import Training, load_weights, save_weights
from radiomap_ros.estimation.weights import digest, provenance_of, shipped
from radiomap_ros.settings.model import ModelSettings
from radiomap_ros.sim.corpus import description, recipes
from radiomap_ros.sim.training_scenes import tours_of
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


@pytest.mark.parametrize(
    ("changes", "count"), [({}, 0), ({"adapt_every": 300}, 2), ({"weights": "none"}, 2), ({"adapt_every": 2000}, 0)]
)
def test_pretrained_weights_adapt_only_when_asked(changes, count):
    estimator = Estimator(WORLD.site, ModelSettings(factors="learned", noise_db=0.5, adapt_steps=1, **changes))
    for share in (0.02, 0.1, 0.2):
        estimator.factors({"": scattered(share)}, quick=True)
    assert estimator.adaptations.total() == count


@pytest.mark.parametrize("rate", [0.05, 1e30])
def test_a_worse_or_broken_adaptation_is_dropped(rate):
    generator, evidence = SiteGenerator(~WORLD.blocked), scattered(0.1)
    before, generator.adaptation.rate = generator.factors(evidence, NOISE), rate
    assert not generator.adapt([(evidence, NOISE)], 3)
    np.testing.assert_array_equal(generator.factors(evidence, NOISE).mean, before.mean)


def test_the_training_solve_and_its_gradient_match_the_exact_recursion():
    torch.manual_seed(0)
    level, precision = torch.randn(2, 9, 13).cumsum(1).cumsum(2), (torch.rand(2, 9, 13) < 0.3) * 0.25
    generated = load_weights(Generator, shipped("generator"))[0](level, precision, torch.ones_like(level))
    diagonal, coupling = stencil(generated)
    exact = generated.mean + solve(diagonal + precision, coupling, precision * (level - generated.mean))[0]
    iterated = posterior_mean(generated, level, precision)
    assert (exact - generated.mean).abs().max() > 0.5 > 10 * (exact - iterated).abs().max()
    gradients = (
        torch.autograd.grad(mean.square().sum(), generated[:4], retain_graph=True) for mean in (exact, iterated)
    )
    for wanted, found in zip(*gradients, strict=True):
        assert (wanted - found).norm() < 0.1 * wanted.norm()


@pytest.mark.parametrize("symmetry", SYMMETRIES)
def test_a_turned_precision_is_turned_back_edge_by_edge(symmetry):
    cells = symmetry.apply(np.arange(20).reshape(4, 5))
    grid = Grid(cells.shape, (1, 1))
    weights = np.random.default_rng(0).random(len(grid.edges()))
    turned = Factors.from_edges(grid, (0, 1), (grid.edges(), 1.0, weights), NOISE)
    wanted = Factors.from_edges(Grid((4, 5), (1, 1)), (0, 1), (cells.ravel()[grid.edges()], 1.0, weights), NOISE)
    np.testing.assert_allclose(symmetry.undo(turned.diagonal), wanted.diagonal)
    np.testing.assert_allclose(symmetry.undo_edges(turned.coupling), wanted.coupling)


def test_a_small_site_gets_the_same_factors_when_turned_and_a_large_one_only_one_view():
    evidence = scattered(0.05)
    turned = Evidence(np.rot90(evidence.sums.reshape(-1, *WORLD.grid.shape), axes=(1, 2)).reshape(evidence.sums.shape))
    plain = SiteGenerator(~WORLD.blocked).factors(evidence, NOISE)
    np.testing.assert_allclose(
        SiteGenerator(np.rot90(~WORLD.blocked)).factors(turned, NOISE).mean, np.rot90(plain.mean), atol=0.01
    )
    assert SiteGenerator(np.ones((256, 256), bool)).views == 1


@pytest.fixture(scope="module")
def traced():
    """The bundled world, padded to the corpus's shape, and one tour of it."""
    (cells,) = tours_of(WORLD, 1)
    rss_dbm, blocked = (
        np.pad(part, [(0, 0)] * (part.ndim - 2) + [(0, 56), (0, 32)], "reflect")
        for part in (WORLD.rss_dbm, WORLD.blocked)
    )
    return Traced(rss_dbm, blocked, [np.ravel_multi_index(np.unravel_index(cells, WORLD.grid.shape), blocked.shape)])


def test_a_training_tour_is_an_unbroken_round_trip_of_the_whole_site(traced):
    places = np.transpose(np.unravel_index(traced.tours[0], traced.blocked.shape))
    assert abs(np.diff(places, axis=0, append=places[:1])).max() <= 2
    assert (np.ptp(places, axis=0) > 0.8 * np.array(WORLD.grid.shape)).all()
    assert not traced.blocked.flat[traced.tours[0]].any()


def test_examples_have_the_scatter_of_real_logs_and_say_how_much(traced):
    examples = Examples([traced], np.random.default_rng(0))
    drawn = [example for example in (examples.draw((64, 64)) for _ in range(200)) if (example.context > 0).sum() > 50]
    errors = [((e.level_dbm - e.target_dbm)[e.context > 0], e.context[e.context > 0]) for e in drawn]
    scatter_db = np.array([error.std() for error, _ in errors])
    assert np.mean(scatter_db > 3) > 0.15 and np.mean(scatter_db < 0.7) > 0.1
    assert np.mean([np.mean(error**2 * precision) for error, precision in errors]) == pytest.approx(1, abs=0.1)


def test_pretraining_resumes_and_records_where_the_weights_came_from(traced, tmp_path):
    start = tmp_path / "start"
    save_weights(Generator((8,)), start, {"widths": [8]}, 7, {"command": "first"})
    training = Training(tmp_path / "weights", 3, "second", "one world", start)
    lines = []
    pretrain([traced], [traced], training, lines.append)
    assert load_weights(Generator, training.out)[0].heads.weight.abs().sum() > 0
    pretrain([traced], [traced], training, lines.append)
    assert len(lines) == 1
    pretrain([traced], [traced], training._replace(steps=4, command="third", start=None), lines.append)
    header = provenance_of(training.out)
    assert json.loads(header.pop("start")) == {"sha256": digest(start), "step": "7", "command": "first"}
    assert header == {"step": "4", "command": "second\nthird", "corpus": "one world"}


@pytest.mark.parametrize("name", ["generator", "hgat"])
def test_shipped_weights_name_their_command_and_their_corpus(name):
    header = provenance_of(shipped(name))
    words = header["command"].split()
    assert words[:3] == ["radiomap", "train", name] and words[words.index("--steps") + 1] == header["step"]
    assert header["corpus"].startswith(description(int(words[words.index("--count") + 1])))
    assert name == "generator" or digest(shipped("generator")) in header["corpus"]


@pytest.mark.parametrize(
    ("flags", "message"), [(("--count", 0), "--count"), (("--start", shipped("hgat")), "does not hold Generator")]
)
def test_bad_training_options_are_refused_before_anything_is_traced(flags, message, tmp_path, capsys):
    assert radiomap("train", "generator", "--out", tmp_path / "out", "--worlds", tmp_path / "worlds", *flags) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "worlds").exists()


def test_a_pickle_is_refused(tmp_path):
    torch.save({}, tmp_path / "weights.pt")
    with pytest.raises(RadiomapError, match="does not hold Generator weights"):
        SiteGenerator(~WORLD.blocked, str(tmp_path / "weights.pt"))


def test_no_test_scene_is_trained_or_selected_on():
    scenes = {split: {scene for scene, _ in recipes(split)} for split in ("train", "validation", "test")}
    assert scenes["test"] == {"etoile", "san_francisco"}
    assert not scenes["test"] & (scenes["train"] | scenes["validation"])
