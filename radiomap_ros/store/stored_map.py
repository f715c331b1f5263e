"""A map's numbers, as arrays in an `.npz` file. Each map is `[row, column]`, or `[level, row, column]` in a volume."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.channel import Posterior
from radiomap_ros.belief.factors import Noise
from radiomap_ros.readings import QUALITIES
from radiomap_ros.store.archives import opened_arrays


class Correction(NamedTuple):
    mean_dbm: Floats  # a map for each channel
    notes: dict[str, str]  # by transmitter: how much was applied, and why


class Layer(NamedTuple):
    """One channel's map, in dBm or dB."""

    mean: Floats
    std_db: Floats
    noise: Noise

    @property
    def posterior(self) -> Posterior:
        return Posterior(self.mean, self.std_db)


class Serving(NamedTuple):
    """Where scans omit transmitters, their own maps cannot tell which is the strongest, or how strong."""

    strongest: Layer
    servers: tuple[str, ...]  # the transmitters with maps of their own come first
    best_server: Ints  # a map of those; −1 where it is unknown


class StoredMap(NamedTuple):
    transmitters: list[str]
    posterior: Posterior  # a map for each channel
    noise: list[Noise]
    serving: Serving | None
    quality: dict[str, Layer]
    correction: Correction | None = None

    def to_arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {
            "mean_dbm": self.posterior.mean_dbm,
            "std_db": self.posterior.std_db,
            "transmitter": np.array(self.transmitters, str),
            "noise_db2": [(noise.reading, noise.fading) for noise in self.noise],
        }
        layers = dict(self.quality)
        if self.serving:
            layers["strongest"] = self.serving.strongest
            arrays["servers"] = np.array(self.serving.servers, str)
            arrays["best_server"] = self.serving.best_server
        for name, layer in layers.items():
            arrays[f"{name}_mean"] = layer.mean
            arrays[f"{name}_std_db"] = layer.std_db
            arrays[f"{name}_noise_db2"] = (layer.noise.reading, layer.noise.fading)
        if self.correction:
            arrays["corrected_dbm"] = self.correction.mean_dbm
            arrays["correction"] = np.array(list(self.correction.notes.values()), str)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> "StoredMap":
        """A `ValueError` if its maps are not of that shape."""
        names = arrays["transmitter"].tolist()
        posterior = Posterior(arrays["mean_dbm"], arrays["std_db"])
        if any(part.dtype.kind != "f" for part in posterior):
            raise ValueError("its levels are not real numbers")
        if {part.shape for part in posterior} != {(len(names), *shape)}:
            raise ValueError("it is the map of another site")
        noise = [Noise(*pair) for pair in arrays["noise_db2"].reshape(len(names), 2).tolist()]
        quality = {name: _layer(arrays, name) for name in QUALITIES if f"{name}_mean" in arrays}
        serving = None
        if "servers" in arrays:
            serving = Serving(_layer(arrays, "strongest"), tuple(arrays["servers"].tolist()), arrays["best_server"])
        correction = None
        if "corrected_dbm" in arrays:
            correction = Correction(
                arrays["corrected_dbm"], dict(zip(names, arrays["correction"].tolist(), strict=True))
            )
        return cls(names, posterior, noise, serving, quality, correction)


class VolumeEstimate(NamedTuple):
    """What a survey in three dimensions keeps, and sends to the other nodes, in place of factors."""

    stored: StoredMap
    roughness: np.ndarray  # [level, row, column], on one level too

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, roughness=self.roughness, **self.stored.to_arrays())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, shape: tuple[int, ...]) -> "VolumeEstimate":
        with opened_arrays(io.BytesIO(data)) as arrays:
            return cls(StoredMap.from_arrays(arrays, shape), arrays["roughness"])


def _layer(arrays: Mapping[str, np.ndarray], name: str) -> Layer:
    return Layer(arrays[f"{name}_mean"], arrays[f"{name}_std_db"], Noise(*arrays[f"{name}_noise_db2"].tolist()))
