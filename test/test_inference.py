"""The ONNX graphs against the torch modules, and what running them costs the machine."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from recordings import saved

from radiomap_ros import RadiomapError
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.estimation.correction.field import Field, correction_db
from radiomap_ros.estimation.correction.mast import Mast
from radiomap_ros.estimation.correction.network import Hgat
from radiomap_ros.estimation.correction.scaffold import Scaffold
from radiomap_ros.estimation.generator.network import Generator
from radiomap_ros.estimation.generator.views import factors_of
from radiomap_ros.estimation.inference import OnnxNetwork, open_network
from radiomap_ros.estimation.trainable import load_weights, save_weights
from radiomap_ros.estimation.weights import DATA, read_weights, shipped
from radiomap_ros.site.grid import Grid

NOISE = Noise(1.0)
STALE = "after a change to a network, run `make graphs`"


def readings(grid, count):
    rng = np.random.default_rng(0)
    cells = rng.permutation(grid.size)[:count]
    evidence = Evidence.empty(grid.size)
    evidence.add(cells, rng.normal(-70, 5, len(cells)), los=rng.integers(-1, 2, len(cells)))
    return evidence


@pytest.fixture(scope="module", params=["shipped", "retrained"])
def networks(request, tmp_path_factory):
    """Each kind's graphs and its torch module, with the same weights."""
    torch.manual_seed(0)
    pairs = {}
    for kind in (Generator, Hgat):
        path = shipped(kind.__name__.lower())
        if request.param == "retrained":
            module = load_weights(kind, path)[0]
            for parameter in module.parameters():
                parameter.data *= 0.9 + 0.2 * torch.rand_like(parameter)
            arguments = read_weights(kind.__name__, path).arguments
            path = tmp_path_factory.mktemp("weights") / "retrained"
            save_weights(module, path, arguments)
        graphs = open_network(kind.__name__, path)
        assert isinstance(graphs, OnnxNetwork)
        pairs[kind] = graphs, load_weights(kind, path)[0]
    return pairs


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (33, 2), (16, 16), (17, 23), (67, 130)])
def test_the_generators_graph_gives_what_torch_gives(networks, shape):
    evidence = readings(Grid(shape, (1, 1)), 1 + shape[0] * shape[1] // 12)
    free = np.random.default_rng(0).random(shape) < 0.9
    found, wanted = (factors_of(network, free, evidence, NOISE, views=2) for network in networks[Generator])
    np.testing.assert_allclose(found.mean, wanted.mean, atol=1e-3, equal_nan=False, err_msg=STALE)
    for part in ("diagonal", "coupling", "roughness"):
        np.testing.assert_allclose(
            getattr(found, part), getattr(wanted, part), rtol=1e-3, equal_nan=False, err_msg=STALE
        )


@pytest.mark.parametrize("shape", [(1, 50), (7, 9), (45, 51)])
def test_hgats_graphs_give_what_torch_gives(networks, shape):
    grid = Grid(shape, (6.0, 5.0), (-40.0, 10.0))
    scaffold = Scaffold(grid, readings(grid, 40), NOISE, Mast(9.0, 21.0, 20.0, True))
    prior_dbm = np.random.default_rng(0).normal(-70, 3, shape)
    found, wanted = (Field(network, scaffold).correction_db(prior_dbm) for network in networks[Hgat])
    np.testing.assert_allclose(found, wanted, atol=1e-3, equal_nan=False, err_msg=STALE)
    for lone_m in (grid.centres([0]), np.array([[-500.0, 0.0]])):  # the second has no neighbour on the map
        found, wanted = (correction_db(network, scaffold, prior_dbm, lone_m) for network in networks[Hgat])
        np.testing.assert_allclose(found, wanted, atol=1e-3, equal_nan=False, err_msg=STALE)


def test_another_architecture_runs_in_torch_and_a_mislabelled_one_is_refused(tmp_path):
    old = Path(__file__).with_name("format1")
    assert isinstance(open_network("Generator", old / "generator.safetensors"), Generator)
    assert isinstance(open_network("Hgat", old / "hgat.safetensors"), Hgat)
    save_weights(Hgat(8, 8, 4), tmp_path / "small", Hgat().arguments)
    save_weights(Hgat(), tmp_path / "large", Hgat(8, 8, 4).arguments)
    for path in (tmp_path / "small", tmp_path / "large", tmp_path / "missing", shipped("generator")):
        with pytest.raises(RadiomapError, match="does not hold Hgat weights"):
            open_network("Hgat", path)


def test_the_graphs_hold_neither_weights_nor_paths():
    graphs = [path.read_bytes() for path in DATA.glob("*.onnx")]
    assert len(graphs) == 4
    assert all(len(graph) < 100_000 and b".py" not in graph for graph in graphs)


def test_a_map_its_correction_and_a_flight_load_no_torch_and_leave_nothing_at_home(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 400, (2, 300))
    log = pd.DataFrame({"x": x, "y": y, "z": 50, "rss_dbm": -70 + 8 * np.cos(6 * np.arctan2(y - 150, x - 150))})
    script = """
import sys
import radiomap_ros as rm
from radiomap_ros.cli.main import main

assert not rm.map_readings(sys.argv[1]).corrected().correction[""].startswith("0%")
assert main(["simulate", "demo", "--set", "planner.distance_m=800", "--out", sys.argv[2]]) == 0
assert "onnxruntime" in sys.modules and "torch" not in sys.modules
"""
    home = tmp_path / "home"
    home.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "ORT_"))}
    environment |= {"HOME": str(home), "MPLCONFIGDIR": str(tmp_path)}
    command = [sys.executable, "-c", script, saved(tmp_path, log), tmp_path / "run"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "onnxruntime" not in done.stderr
    assert not [path for path in home.rglob("*") if "fontconfig" not in path.parts and path.is_file()]
