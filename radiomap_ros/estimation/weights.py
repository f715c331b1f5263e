"""Weights files: safetensors, never pickle, with the network's arguments in the header."""

import json
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from radiomap_ros.errors import RadiomapError

FORMAT_VERSION = "1"
Network = TypeVar("Network", bound=nn.Module)


def shipped(name: str) -> Path:
    return Path(str(files("radiomap_ros.data") / f"{name}.safetensors"))


def save_weights(network: nn.Module, path: Path, arguments: dict[str, Any], step: int = 0) -> None:
    """In half precision, and in one step, so that a reader never sees half a file."""
    header = {"format_version": FORMAT_VERSION, "network": type(network).__name__, "arguments": json.dumps(arguments)}
    tensors = {name: tensor.detach().cpu().half().contiguous() for name, tensor in network.state_dict().items()}
    save_file(tensors, path.with_suffix(".part"), header | {"step": str(step)})
    path.with_suffix(".part").replace(path)


def load_weights(kind: Callable[..., Network], path: Path) -> tuple[Network, int]:
    """The network, and the training step at which it was saved."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if (header["format_version"], header["network"]) != (FORMAT_VERSION, kind.__name__):
                raise ValueError(f"it holds a {header['network']} in format {header['format_version']}")
            network = kind(**json.loads(header["arguments"]))
            network.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except (OSError, KeyError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        raise RadiomapError(f"{path} does not hold {kind.__name__} weights from `radiomap train`: {error}") from error
    return network, int(header["step"])
