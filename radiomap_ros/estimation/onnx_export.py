"""Writes the ONNX graphs that `inference` runs. Run this module after any change to what a network computes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.export import Dim

from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.estimation.correction.field import correction_db
from radiomap_ros.estimation.correction.mast import Mast
from radiomap_ros.estimation.correction.network import Hgat
from radiomap_ros.estimation.correction.scaffold import Scaffold
from radiomap_ros.estimation.generator.network import Generator
from radiomap_ros.estimation.generator.views import factors_of
from radiomap_ros.estimation.inference import PACKED_WEIGHTS, flattened, graph_path
from radiomap_ros.estimation.trainable import Trainable, load_weights, tensors_of
from radiomap_ros.estimation.weights import shipped
from radiomap_ros.site.grid import Grid

_OPSET = 18
_GRID = Grid((75, 109), (1, 1))  # even its coarsest scale has several rows and columns, so none is taken for a constant


class _Recorder:
    """A `Network` that keeps the inputs of each method."""

    def __init__(self, network: Trainable) -> None:
        self.network = network
        self.inputs: dict[str, tuple[Any, ...]] = {}

    def run(self, method: str, *inputs: Any) -> list[np.ndarray]:
        self.inputs[method] = inputs
        return self.network.run(method, *inputs)


class _Method(nn.Module):
    def __init__(self, network: Trainable, method: str) -> None:
        super().__init__()
        self.network = network
        self.method = method

    def forward(self, *inputs: Any) -> Any:
        return getattr(self.network, self.method)(*inputs)


def export_graphs() -> None:
    for recorder in _recorders():
        for method, inputs in recorder.inputs.items():
            graph = _graph(recorder.network, method, tuple(map(tensors_of, inputs)))
            graph_path(type(recorder.network).__name__, method).write_bytes(graph.SerializeToString())


def _recorders() -> Iterator[_Recorder]:
    """Each network, once it has been put to work on a made-up survey."""
    rng = np.random.default_rng(0)
    evidence = Evidence.empty(_GRID.size)
    evidence.add(rng.integers(_GRID.size, size=200), rng.normal(-70, 5, 200))
    noise = Noise(1.0)

    generator = _Recorder(load_weights(Generator, shipped("generator"))[0])
    factors = factors_of(generator, np.ones(_GRID.shape, bool), evidence, noise, views=1)
    yield generator

    hgat = _Recorder(load_weights(Hgat, shipped("hgat"))[0])
    correction_db(hgat, Scaffold(_GRID, evidence, noise, Mast(0, 0)), factors.mean, _GRID.centres(evidence.cells))
    yield hgat


def _graph(network: Trainable, method: str, inputs: tuple[Any, ...]) -> onnx.ModelProto:
    """The weights are traced as inputs, so that none is folded into a constant."""
    weights = dict(sorted(network.state_dict().items()))
    bound = _Method(network, method)

    class Weightless(nn.Module):
        def forward(self, inputs: tuple[Any, ...], tensors: list[Tensor]) -> Any:
            named = {f"network.{name}": tensor for name, tensor in zip(weights, tensors, strict=True)}
            return torch.func.functional_call(bound, named, inputs)

    shapes = torch.export.ShapesCollection()
    for tensor in flattened(inputs):
        shapes[tensor] = dict.fromkeys(range(tensor.ndim), Dim.AUTO)
    arguments = inputs, list(weights.values())
    program = torch.export.export(Weightless().eval(), arguments, dynamic_shapes=shapes)
    names = [f"input{k}" for k in range(len(flattened(inputs)))] + list(weights)
    exported = torch.onnx.export(program, input_names=names, opset_version=_OPSET, verbose=False)
    assert exported
    model = exported.model_proto
    _make_external(model.graph, weights)
    _strip_annotations(model)
    return model


def _make_external(graph: onnx.GraphProto, weights: dict[str, Tensor]) -> None:
    """The weights become constants whose values a session is given as it starts."""
    del graph.input[-len(weights) :]
    offset = 0
    for name, tensor in weights.items():
        constant = graph.initializer.add(name=name, dims=tensor.shape, data_type=onnx.TensorProto.FLOAT)
        constant.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": PACKED_WEIGHTS, "offset": offset, "length": tensor.nbytes}.items():
            constant.external_data.add(key=key, value=str(value))
        offset += tensor.nbytes


def _strip_annotations(model: onnx.ModelProto) -> None:
    """They hold stack traces, with this machine's paths."""
    graph = model.graph
    del graph.value_info[:]
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    for node in graph.node:
        node.ClearField("name")


if __name__ == "__main__":
    export_graphs()
