"""Pretrain the generator on traced worlds."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from radiomap_ros.estimation.denormals import denormals_flushed
from radiomap_ros.estimation.generator.conditioning import posterior_mean
from radiomap_ros.estimation.generator.examples import Examples, Traced
from radiomap_ros.estimation.generator.network import Generator
from radiomap_ros.estimation.generator.objective import Example, batched, map_loss, posterior_loss
from radiomap_ros.estimation.trainable import Training, save_weights

STEPS = 16_000
_BATCHES = [(4, (96, 96)), (4, (80, 112)), (8, (64, 64)), (2, (128, 128)), (2, (128, 128))]
_RATE = 8e-4
_RATE_CONTINUED = 5e-4
_WINDOW_WEIGHT = 0.5
_STEPS_PER_WINDOW = 3
_CHECKPOINT_STEPS = 500


def pretrain(
    train: Sequence[Traced], validation: Sequence[Traced], training: Training, report: Callable[[str], None]
) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    half = device == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    torch.manual_seed(0)
    network, done, provenance = training.begin(Generator)
    steps = training.steps
    rate = _RATE_CONTINUED if "start" in provenance else _RATE
    average = AveragedModel(network.to(device), multi_avg_fn=get_ema_multi_avg_fn(0.99))
    rng = np.random.default_rng(done)
    held_out = Examples(validation, np.random.default_rng(0))
    examples = Examples(train, rng)
    exam = [batched([held_out.draw((128, 128))], device) for _ in range(32)]
    matrices = [p for name, p in network.named_parameters() if name.endswith("matrix")]
    others = [p for name, p in network.named_parameters() if not name.endswith("matrix")]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0.03, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.01),
    ]
    for step in range(done + 1, steps + 1):
        size, shape = _BATCHES[rng.integers(len(_BATCHES))]
        batch = batched([examples.draw(shape) for _ in range(size)], device)
        with denormals_flushed():
            factors = network(batch.level_dbm, batch.context, batch.free, half)
            loss = map_loss(factors, batch)
            if step % _STEPS_PER_WINDOW == 0:
                loss = loss + _WINDOW_WEIGHT * posterior_loss(factors, batch, rng)
            network.zero_grad()
            loss.backward()
        if torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = rate * min((step - done) / 100, 1.01 - step / steps)
                optimiser.step()
            average.update_parameters(network)
        if step % _CHECKPOINT_STEPS == 0 or step == steps:
            save_weights(average.module, training.out, {"widths": network.widths}, step, provenance)
            report(f"step {step} of {steps}: validation RMSE {_typical_rmse_db(average, exam):.3f} dB")


@torch.no_grad()
def _typical_rmse_db(network: torch.nn.Module, batches: Sequence[Example]) -> float:
    """The geometric mean over the examples."""
    means = [posterior_mean(network(b.level_dbm, b.context, b.free), b.level_dbm, b.context) for b in batches]
    errors = [(mean - batch.target_dbm)[batch.scored > 0] for mean, batch in zip(means, batches, strict=True)]
    squares = torch.stack([error.square().mean() for error in errors])
    return float(torch.exp(squares.log().mean() / 2))
