"""Running a network without torch, whose import costs seconds and most of a gigabyte.

ONNX Runtime runs graphs that `onnx_export` made from the torch modules. They hold no weights, so they serve every file
of the shipped architecture.
"""

import os
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from radiomap_ros.estimation.weights import DATA, Weights, read_weights, shipped

Kind = Literal["Generator", "Hgat"]
PACKED_WEIGHTS = "weights"  # what a graph calls the bytes of all the tensors, in the order of their names
_MOST_THREADS = 4
_ONLY_FATAL_LOGS = 4  # an error is raised as well as logged


class Network(Protocol):
    def run(self, method: str, *inputs: Any) -> list[np.ndarray]:
        """The outputs of a method of the torch module. Each input is an array, or a named tuple of arrays."""


def open_network(kind: Kind, path: Path) -> Network:
    """Weights of another architecture than the shipped one run in torch."""
    weights = read_weights(kind, path)
    if weights.architecture == read_weights(kind, shipped(kind.lower())).architecture:
        return OnnxNetwork(kind, weights)
    from radiomap_ros.estimation.correction.network import Hgat
    from radiomap_ros.estimation.generator.network import Generator
    from radiomap_ros.estimation.trainable import load_weights

    return load_weights(Generator, path)[0] if kind == "Generator" else load_weights(Hgat, path)[0]


def graph_path(kind: str, method: str) -> Path:
    return DATA / f"{kind.lower()}.{method}.onnx"


def flattened(inputs: tuple[Any, ...]) -> list[Any]:
    return [array for part in inputs for array in (part if isinstance(part, tuple) else [part])]


class OnnxNetwork:
    def __init__(self, kind: Kind, weights: Weights) -> None:
        self._kind = kind
        self._packed = b"".join(weights.tensors[name].tobytes() for name in sorted(weights.tensors))
        self._sessions: dict[str, Any] = {}

    def run(self, method: str, *inputs: Any) -> list[np.ndarray]:
        if method not in self._sessions:
            self._sessions[method] = _session(graph_path(self._kind, method), self._packed)
        session = self._sessions[method]
        names = [graph_input.name for graph_input in session.get_inputs()]
        return session.run(None, dict(zip(names, flattened(inputs), strict=True)))


def _session(graph: Path, packed: bytes) -> Any:
    import onnxruntime

    onnxruntime.set_default_logger_severity(_ONLY_FATAL_LOGS)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL_LOGS
    options.enable_cpu_mem_arena = False  # an arena never gives back what the largest input took
    options.enable_mem_pattern = False  # a pattern is kept for every shape of input
    options.intra_op_num_threads = _threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_external_initializers_from_files_in_memory([PACKED_WEIGHTS], [packed], [len(packed)])
    return onnxruntime.InferenceSession(graph.read_bytes(), options, ["CPUExecutionProvider"])


def _threads() -> int:
    """`OMP_NUM_THREADS` limits these as it does NumPy's and torch's."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() and int(limit) else min(os.cpu_count() or 1, _MOST_THREADS)
