"""Weights files: safetensors, never pickle, with the network's arguments and its provenance in the header."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from radiomap_ros.errors import RadiomapError

FORMAT_VERSION = "1"
DATA = Path(str(files("radiomap_ros.data")))


class Weights(NamedTuple):
    arguments: dict[str, Any]  # of the network's class
    tensors: dict[str, np.ndarray]  # in single precision
    step: int  # of training

    @property
    def architecture(self) -> tuple[dict[str, Any], dict[str, tuple[int, ...]]]:
        return self.arguments, {name: tensor.shape for name, tensor in self.tensors.items()}


def shipped(name: str) -> Path:
    return DATA / f"{name}.safetensors"


def read_weights(kind: str, path: Path) -> Weights:
    """`kind` is the name of the network's class."""
    with refusing_bad_weights(kind, path), safe_open(path, "numpy") as file:
        header = file.metadata() or {}
        if (header["format_version"], header["network"]) != (FORMAT_VERSION, kind):
            raise ValueError(f"it holds a {header['network']} in format {header['format_version']}")
        tensors = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
        return Weights(json.loads(header["arguments"]), tensors, int(header["step"]))


@contextmanager
def refusing_bad_weights(kind: str, path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        raise RadiomapError(f"{path} does not hold {kind} weights from `radiomap train`: {error}") from error


def provenance_of(path: Path) -> dict[str, str]:
    """The `step`, and the `command`, the `corpus` and the `start` where the file records them."""
    with safe_open(path, "numpy") as file:
        header = file.metadata() or {}
    return {key: header[key] for key in ("step", "command", "corpus", "start") if key in header}


def lineage(path: Path) -> str:
    """JSON that identifies a file, for the header of weights that descend from it."""
    earlier: dict[str, Any] = provenance_of(path)
    if "start" in earlier:
        earlier["start"] = json.loads(earlier["start"])
    return json.dumps({"sha256": digest(path), **earlier})


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
