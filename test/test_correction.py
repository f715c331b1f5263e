"""HGAT against dense algebra and its own invariances, and the corrected layer from log to answer."""

import io
import json
from collections import deque
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import rasterio
import torch
from recordings import mapped, radiomap, saved
from safetensors.torch import load_file

from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.estimation.correction.check import trusted_share
from radiomap_ros.estimation.correction.examples import Example, Scene
from radiomap_ros.estimation.correction.field import Field, correction_db
from radiomap_ros.estimation.correction.layer import CorrectedLayer
from radiomap_ros.estimation.correction.mast import Mast, locate
from radiomap_ros.estimation.correction.network import Hgat, Relation
from radiomap_ros.estimation.correction.pretraining import pretrain
from radiomap_ros.estimation.correction.references import prior_at
from radiomap_ros.estimation.correction.scaffold import Scaffold, sample
from radiomap_ros.estimation.correction.screening import KERNELS, screen
from radiomap_ros.estimation.correction.training import fit_gate, oracle_gate, train
from radiomap_ros.estimation.estimator import Estimator
from radiomap_ros.estimation.trainable import Training, load_weights, save_weights
from radiomap_ros.estimation.weights import digest, provenance_of, shipped
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.grid import Grid
from radiomap_ros.site.site import Site

GRID, MAST, NOISE = Grid((56, 72), (6.0, 5.0), (-40.0, 10.0)), Mast(90.0, 110.0, 20.0, True), Noise(0.25)
SITE = Site.of_grid(GRID, np.zeros(GRID.shape, bool), 50.0)
RAYS = ((GRID.centres() - MAST[:2]) @ [1, 1j]).reshape(GRID.shape)
LOS = (np.sin(7 * np.angle(RAYS)) < 0.7) | (abs(RAYS) < 40)
TRUTH = -30 - 20 * np.log10(abs(RAYS) + 20) + 6 * np.cos(5 * np.angle(RAYS)) - 14 * ~LOS
CELLS = np.random.default_rng(0).permutation(GRID.size)[:300]
PRIOR = -50 - abs(RAYS) / 10


def read(cells=CELLS, truth=TRUTH):
    evidence = Evidence.empty(GRID.size)
    evidence.add(cells, truth.flat[cells], los=LOS.flat[cells] * 1)
    return evidence


def rmse(estimate):
    return np.sqrt(np.mean((estimate - TRUTH) ** 2))


@pytest.fixture(scope="module")
def network():
    assert shipped("hgat").stat().st_size < 5e6
    return load_weights(Hgat, shipped("hgat"))[0]


def test_screening_is_kriging():
    points = np.random.default_rng(0).normal(0, 5, (70, 24, 7))
    points[..., 4], points[..., 5] = np.sign(points[..., 4]), 0.02
    each, whole = screen(points)
    for k, (*shares, edge, supposed) in enumerate(KERNELS):
        system = np.r_[points[67], [[0, 0, 0, 0, supposed, 0.01, 0]]]
        x, y, along, across, sight = np.moveaxis((system[:, None, :5] - system[:, :5]) ** 2, -1, 0)
        parts = [(1 + (x + y) / 40) ** -0.5, (1 + (x + y) / 8) ** -2, (1 + across / 12 + along / 900) ** -0.5]
        parts.append(1 / (1 + np.sqrt(across / 25 + along / 1e4)))
        covariance = 2 + np.tensordot(shares, parts, 1) * (1 - edge * sight / 4) + np.diag(system[:, 5])
        inverse = np.linalg.inv(covariance[:-1, :-1])
        weights = inverse @ covariance[-1, :-1]
        expected = np.c_[weights, inverse @ system[:-1, 6] / inverse.diagonal()]
        np.testing.assert_allclose(each[67, :, :, k], expected, atol=2e-3)
        assert whole[67, 0, k] == pytest.approx(covariance[-1, -1] - weights @ covariance[-1, :-1], rel=1e-3)


def test_screening_stays_bounded_where_only_some_sights_are_known():
    points = np.random.default_rng(0).normal(0, 2, (200, 24, 7))
    points[..., 4] = np.random.default_rng(1).integers(-1, 2, (200, 24))
    points[..., 5] = 0.003
    each, _ = screen(points)
    assert abs(each[:, :, 0]).max() < 3


def test_bearing_codes_are_continuous_where_they_wrap():
    codes = Relation(1, 8)(torch.tensor([[[2.0, np.pi - 1e-4]], [[2.0, -np.pi]], [[2.0, 0.0]], [[2.0, -1e-9]]]))
    torch.testing.assert_close(codes[::2], codes[1::2], atol=1e-3, rtol=0)
    assert (codes[0] - codes[2]).abs().max() > 0.01


def test_a_uniform_scaffold_keeps_the_lone_readings_that_a_random_one_loses():
    lone, crowd = np.arange(40, 72, 8) + 72 * np.arange(0, 56, 8)[:, None], np.arange(GRID.size).reshape(56, 72)[:, :30]
    cells = np.union1d(lone, crowd)
    uniform, random = (sample(GRID, cells, 200, sampler) for sampler in ("uniform", "random"))
    assert len(uniform) == len(random) == 200
    assert np.isin(lone, uniform).all() and np.isin(lone, random).mean() < 0.4


def test_a_mast_is_found_from_its_rays():
    assert np.hypot(*np.subtract(locate(GRID.centres(CELLS), TRUTH.flat[CELLS])[:2], MAST[:2])) < 20


def test_an_answer_ignores_the_other_points_the_cache_and_a_db_offset(network):
    scaffold, cells = Scaffold(GRID, read(), NOISE, MAST), np.r_[0, 71, GRID.size - 1, CELLS[0], 1000:1600]
    xy_m = np.r_[GRID.centres(cells), [[33.3, 77.7], MAST[:2], [-100, 0]]]
    together = correction_db(network, scaffold, PRIOR, xy_m)
    alone = [correction_db(network, scaffold, PRIOR, xy_m[[k]])[0] for k in (0, 9, -3, -2, -1)]
    np.testing.assert_allclose(alone, together[[0, 9, -3, -2, -1]], atol=2e-3, equal_nan=False)
    np.testing.assert_allclose(Field(network, scaffold).correction_db(PRIOR).flat[cells], together[:-3], atol=5e-3)
    raised = Scaffold(GRID, read(truth=TRUTH + 70), NOISE, MAST)
    np.testing.assert_allclose(correction_db(network, raised, PRIOR + 70, xy_m), together, atol=0.01)
    assert together.std() > 1


def test_an_update_redoes_a_part_and_equals_a_fresh_start(network):
    field = Field(network, Scaffold(GRID, read(), NOISE, MAST))
    assert field.update(Scaffold(GRID, read(), NOISE, MAST)) == 0
    later = read(CELLS[1:])  # one reference goes, one changes and two come
    later.add(np.array([CELLS[1], 2000, 2003]), -60.0)
    assert 0 < field.update(Scaffold(GRID, later, NOISE, MAST)) < GRID.size / 2
    fresh = Field(network, field.scaffold)
    np.testing.assert_allclose(field.correction_db(PRIOR), fresh.correction_db(PRIOR), atol=2e-3)


def test_the_prior_is_read_bilinearly_along_and_across_the_ray_and_held_at_the_border():
    scaffold = Scaffold(GRID, read(), NOISE, MAST)
    plane_dbm = (GRID.centres() @ (0.1, -0.2)).reshape(GRID.shape)
    points_m = np.array([[201.0, 110.0], [-900.0, 110.0]])
    inside, outside = prior_at(scaffold, plane_dbm, scaffold.place(points_m))
    np.testing.assert_allclose(inside[:5], -1.9 + scaffold.unit_m * np.array([0, 0.1, -0.1, -0.2, 0.2]), atol=1e-4)
    assert outside[0] == pytest.approx(-37 * 0.1 - 110 * 0.2)


def test_the_gate_learns_to_shut_on_a_wrong_correction_and_nothing_else_moves(network):
    errors, residuals = torch.tensor([1.0, 3, -1, 1]), torch.tensor([2.0, 2, 2, 0])
    assert oracle_gate(errors, residuals).tolist() == [0.5, 1, 0, 0]
    scaffold, gated = Scaffold(GRID, read(), NOISE, MAST), deepcopy(network)
    fit_gate(gated, [Example(scaffold, PRIOR, PRIOR, LOS, 0 * PRIOR)], 20)
    sizes = [correction_db(n, scaffold, PRIOR, GRID.centres(CELLS)).std() for n in (network, gated)]
    assert sizes[1] < sizes[0] / 2
    moved = {name for name, value in gated.state_dict().items() if not value.equal(network.state_dict()[name])}
    assert {name.split(".")[0] for name in moved} == {"gate_head"}


def regimes(network, scaffold):
    field = Field(network, scaffold)
    return [network.run("direct_dbm", field.embedding())[0].reshape(GRID.shape), PRIOR + field.correction_db(PRIOR)]


def test_training_improves_the_direct_and_the_residual_regime():
    torch.manual_seed(0)
    network, scaffold = Hgat(32, 32, 8), Scaffold(GRID, read(), NOISE, MAST)
    before = regimes(network, scaffold)
    deque(train(network, [Example(scaffold, PRIOR, TRUTH, LOS | True, 0 * PRIOR)], 25, 0.02), 0)
    assert all(rmse(new) < 0.95 * rmse(old) for new, old in zip(regimes(network, scaffold), before, strict=True))


def test_training_leaves_the_threads_arithmetic_as_it_was():
    scaffold = Scaffold(GRID, read(), NOISE, MAST)
    for _ in train(Hgat(32, 32, 8), [Example(scaffold, PRIOR, TRUTH, LOS | True, 0 * PRIOR)], 1):
        assert np.nextafter(0.0, 1.0) > 0


def test_pretraining_mirrors_masts_and_tours_with_their_maps_and_resumes(tmp_path):
    scene = Scene(GRID, LOS | True, TRUTH[None] - 20 * abs(RAYS) ** 0.2, LOS[None], np.array([MAST[:3]]), [CELLS])
    for mirrored in map(scene.mirrored, range(8)):
        assert np.hypot(*mirrored.grid.centres(mirrored.rss_dbm.argmax()) - mirrored.masts[0, :2]) < 8
        np.testing.assert_array_equal(mirrored.rss_dbm.flat[mirrored.tours[0]], scene.rss_dbm.flat[CELLS])
    save_weights(Hgat(8, 8, 4), tmp_path / "w", {"page": 8, "width": 8, "message": 4}, 2)
    lines = []
    pretrain([scene], [scene], Training(tmp_path / "w", 2), lines.append)
    assert not lines
    save_weights(Hgat(), tmp_path / "w", {}, 2)
    pretrain([scene], [scene], Training(tmp_path / "w", 3), lines.append)
    assert lines[-1].startswith("step 3 of 3") and load_weights(Hgat, tmp_path / "w")[1] == 3


def test_the_share_is_what_held_out_errors_bear_out():
    rng = np.random.default_rng(0)
    (corrections, noise), blocks = rng.normal(size=(2, 2000)), np.arange(2000) // 10
    shares = [trusted_share(truth * corrections + noise, corrections, blocks) for truth in (-1, 0, 0.5, 2)]
    assert shares == pytest.approx([0, 0, 0.5, 1], abs=0.05)


def test_a_given_mast_gets_the_benefit_of_the_doubt_but_not_against_the_evidence():
    rng = np.random.default_rng(0)
    corrections, noise = rng.normal(size=(2, 2000))
    noise -= corrections * (corrections @ noise) / (corrections @ corrections)
    blocks = np.arange(2000) // 10
    vague = 0.3 * corrections + 20 * noise
    assert trusted_share(vague, corrections, blocks) == 0
    assert 0.5 < trusted_share(vague, corrections, blocks, mast_given=True) < 0.8
    assert trusted_share(0.02 * corrections + noise, corrections, blocks, mast_given=True) < 0.05
    assert trusted_share(-vague, corrections, blocks, mast_given=True) == 0


def test_the_layer_helps_and_a_harmful_network_is_switched_off(network, tmp_path):
    settings = Settings().changed({"model.factors": "stationary", "correction.masts": ["a=90,110,30"]})
    evidence = {"a": read(), "few": read(CELLS[:20])}
    channels = {
        name: Channel(f, evidence[name]) for name, f in Estimator(SITE, settings.model).factors(evidence).items()
    }
    mean, layer = (
        np.array([channel.mean_dbm() for channel in channels.values()]),
        CorrectedLayer(Estimator(SITE, settings.model), settings.correction),
    )
    corrected = layer.update(channels, mean)
    assert rmse(corrected[0]) < 0.8 * rmse(mean[0]) and "mast as given" in layer.notes["a"]
    assert layer.applied["a"] > 0.5 and layer.applied["few"] == 0 and (corrected[1] == mean[1]).all()

    harmful = deepcopy(network)
    for parameter in harmful.residual_head.shares.parameters():
        parameter.data *= -1
    save_weights(harmful, tmp_path / "w", harmful.arguments)
    for weights in (str(tmp_path / "w"), "none"):
        layer = CorrectedLayer(
            Estimator(SITE, settings.model), settings.changed({"correction.weights": weights}).correction
        )
        assert (layer.update(channels, mean) == mean).all() and layer.applied == {"a": 0, "few": 0}


@pytest.mark.parametrize("mast", ["1,2", "a=1,2,nan", "a=one,2,3"])
def test_a_bad_mast_is_refused_by_name(mast):
    with pytest.raises(ValueError, match=r"correction\.masts"):
        Settings().changed({"correction.masts": [mast]})


def log(cells=CELLS):
    x, y = GRID.centres(cells).T
    return pd.DataFrame({"x": x, "y": y, "z": 50, "rss_dbm": TRUTH.flat[cells], "los": LOS.flat[cells] * 1})


def query(run, capsys, *flags):
    capsys.readouterr()
    assert radiomap("query", run, saved(run.parent, log(np.arange(GRID.size))[["x", "y"]], "points.csv"), *flags) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out)).mean_dbm.to_numpy().reshape(GRID.shape)


def test_map_stores_the_layer_for_queries_and_exports(tmp_path, capsys):
    run = tmp_path / "run"
    assert radiomap("map", saved(tmp_path, log()), "--tx-position", "90,110,30", "--out", run) == 0
    note = json.loads((run / "summary.json").read_text())["correction"][""]
    assert note in capsys.readouterr().out
    corrected = query(run, capsys, "--layer", "corrected")
    assert rmse(corrected) < 0.9 * rmse(query(run, capsys))
    assert radiomap("export", run, "--layer", "corrected", "--only", "geotiff", "--only", "report") == 0
    with rasterio.open(run / "export" / "mean.tif") as file:
        np.testing.assert_allclose(file.read(1)[::-1], np.load(run / "map.npz")["corrected_dbm"][0], atol=1e-4)
    assert note in (run / "export" / "report.html").read_text()
    (run / "map.npz").unlink()
    np.testing.assert_allclose(query(run, capsys, "--layer", "corrected"), corrected, atol=0.01)


def test_the_total_adds_in_watts(tmp_path, capsys):
    run = mapped(tmp_path, pd.concat([log(CELLS[:50]).assign(tx=name) for name in "ab"]))
    total, one = (query(run, capsys, "--layer", "corrected", *flags) for flags in (["--total"], ["--transmitter", "a"]))
    np.testing.assert_allclose(total - one, 10 * np.log10(2), atol=0.01)


def test_fine_tuning_mends_a_poor_network_and_overwrites_nothing(tmp_path, capsys):
    save_weights(Hgat(32, 32, 8), tmp_path / "poor", {"page": 32, "width": 32, "message": 8})
    run = mapped(tmp_path, log(), "--tx-position", "90,110,30", "--set", f"correction.weights={tmp_path / 'poor'}")
    words = "train", "hgat", "--run", run, "--out", tmp_path / "tuned", "--steps", 8
    assert radiomap(*words) == 0 and load_file(tmp_path / "tuned")["residual_head.shares.weight"].any()
    header = provenance_of(tmp_path / "tuned")
    assert header["command"] == f"radiomap train hgat --run {run.name} --steps 8 --out tuned"
    assert json.loads(header["start"])["sha256"] == digest(tmp_path / "poor")
    assert radiomap(*words) == 2 and "exists" in capsys.readouterr().err
