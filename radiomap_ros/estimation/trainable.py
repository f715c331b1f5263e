"""A network in torch: its NumPy interface, and its way into and out of a weights file."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

from radiomap_ros.estimation.weights import FORMAT_VERSION, lineage, provenance_of, read_weights, refusing_bad_weights


class Trainable(nn.Module):
    @torch.no_grad()
    def run(self, method: str, *inputs: Any) -> list[np.ndarray]:
        """As `Network.run`."""
        outputs = getattr(self, method)(*map(tensors_of, inputs))
        return [output.numpy() for output in outputs] if isinstance(outputs, tuple) else [outputs.numpy()]


class Training(NamedTuple):
    """One run of `radiomap train`."""

    out: Path  # written at every checkpoint, and resumed from
    steps: int
    command: str = ""
    corpus: str = ""
    start: Path | None = None  # weights to continue from

    def begin[Module: nn.Module](self, kind: Callable[..., Module]) -> tuple[Module, int, dict[str, str]]:
        """The network to train, the steps that are done, and the provenance to save with it."""
        provenance = {"command": self.command, "corpus": self.corpus}
        if self.out.exists():
            network, done = load_weights(kind, self.out)
            earlier = provenance_of(self.out)
            return network, done, earlier | {key: _joined(earlier.get(key), text) for key, text in provenance.items()}
        if self.start:
            return load_weights(kind, self.start)[0], 0, provenance | {"start": lineage(self.start)}
        return kind(), 0, provenance


def tensors_of(arrays: Any) -> Any:
    """An array as a tensor, or a named tuple of arrays as one of tensors."""
    return type(arrays)(*map(torch.as_tensor, arrays)) if isinstance(arrays, tuple) else torch.as_tensor(arrays)


def save_weights(
    network: nn.Module,
    path: Path,
    arguments: dict[str, Any],
    step: int = 0,
    provenance: Mapping[str, str] | None = None,
) -> None:
    """In half precision, and in one step, so that a reader never sees half a file."""
    header = {"format_version": FORMAT_VERSION, "network": type(network).__name__, "arguments": json.dumps(arguments)}
    tensors = {name: tensor.detach().cpu().half().contiguous() for name, tensor in network.state_dict().items()}
    save_file(tensors, path.with_suffix(".part"), {**header, **(provenance or {}), "step": str(step)})
    path.with_suffix(".part").replace(path)


def load_weights[Module: nn.Module](kind: Callable[..., Module], path: Path) -> tuple[Module, int]:
    """The network, and the training step at which it was saved."""
    weights = read_weights(kind.__name__, path)
    with refusing_bad_weights(kind.__name__, path):
        network = kind(**weights.arguments)
        network.load_state_dict({name: torch.from_numpy(tensor) for name, tensor in weights.tensors.items()})
    return network, weights.step


def _joined(earlier: str | None, text: str) -> str:
    """A run that is resumed in another way keeps both, a line each."""
    return "\n".join(dict.fromkeys([*(earlier or "").splitlines(), text]))
