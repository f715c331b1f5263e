"""Pretrain HGAT on traced worlds."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from radiomap_ros.estimation.correction.examples import Example, Scene, Surveys
from radiomap_ros.estimation.correction.field import Field
from radiomap_ros.estimation.correction.network import Hgat
from radiomap_ros.estimation.correction.training import RATE, fit_gate, train
from radiomap_ros.estimation.trainable import Training, save_weights

STEPS = 8000
_CHECKPOINT_STEPS = 1000
_STEPS_PER_ROUND = 3000
_FEWEST_ROUNDS = 3
_EXAMS = 12
_RATE_CONTINUED = 6e-4


def pretrain(
    scenes: Sequence[Scene], validation: Sequence[Scene], training: Training, report: Callable[[str], None]
) -> None:
    """Each round surveys every transmitter once more."""
    torch.manual_seed(0)
    network, done, provenance = training.begin(Hgat)
    steps = training.steps
    if done >= steps:
        return
    report("surveying the worlds")
    rounds = range(max(1 + steps // _STEPS_PER_ROUND, _FEWEST_ROUNDS))
    examples = [example for seed in rounds for example in Surveys(scenes, np.random.default_rng(seed)).examples()]
    exams = list(Surveys(validation, np.random.default_rng(0)).examples())
    for step in train(network, examples, steps, _RATE_CONTINUED if "start" in provenance else RATE, done):
        if step == steps:
            fit_gate(network, examples, 1 + steps // 50)
        if step % _CHECKPOINT_STEPS == 0 or step == steps:
            save_weights(network, training.out, network.arguments, step, provenance)
            ratio = np.mean([_ratio(network, exam) for exam in exams[:: 1 + len(exams) // _EXAMS]])
            report(f"step {step} of {steps}: validation RMSE {ratio:.3f} of the prior's")


def _ratio(network: Hgat, exam: Example) -> float:
    errors = exam.truth_dbm - exam.prior_dbm
    left = errors - Field(network, exam.scaffold).correction_db(exam.prior_dbm)
    return float(np.linalg.norm(left[exam.scored]) / np.linalg.norm(errors[exam.scored]))
