"""Fine-tuning HGAT on a run's own readings."""

from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from radiomap_ros.belief.channel import Channel
from radiomap_ros.errors import RadiomapError
from radiomap_ros.estimation.correction.check import HeldOutCheck, examine
from radiomap_ros.estimation.correction.examples import Example
from radiomap_ros.estimation.correction.layer import CorrectedLayer
from radiomap_ros.estimation.correction.network import Hgat
from radiomap_ros.estimation.correction.training import fit_gate, train
from radiomap_ros.estimation.holdout import EXAM, FOLDS, Holdout
from radiomap_ros.estimation.inference import Network
from radiomap_ros.estimation.trainable import Training, load_weights, save_weights
from radiomap_ros.estimation.weights import lineage

STEPS = 200
_RATE = 2e-4
_EXAMPLES = 16


def fine_tune(
    layer: CorrectedLayer, channels: Mapping[str, Channel], training: Training, report: Callable[[str], None]
) -> None:
    """Writes its file only if the new weights beat the old on blocks that they never saw."""
    checks = [layer.check(name, channel.evidence) for name, channel in channels.items()]
    usable = [check for check in checks if check and len(check.folds) == FOLDS]
    examples = [example for check in usable for example in _examples(check, max(2, _EXAMPLES // len(usable)))]
    if not examples:
        raise RadiomapError("no transmitter of this run was read in enough places to fine-tune on")
    exams = [check.example(check.folds[EXAM[0]]) for check in usable]
    steps = training.steps
    tuned = load_weights(Hgat, layer.weights)[0]
    deque(train(tuned, examples, steps, _RATE), 0)
    fit_gate(tuned, examples, 1 + steps // 4)
    before_db = _rmse_db(layer.network, exams)
    after_db = _rmse_db(tuned, exams)
    report(f"held-out RMSE: {before_db:.3f} dB before, {after_db:.3f} dB after")
    if not after_db < before_db:
        raise RadiomapError(f"fine-tuning did not help on this run, so {training.out} was not written")
    provenance = {"command": training.command, "corpus": training.corpus, "start": lineage(layer.weights)}
    save_weights(tuned, training.out, tuned.arguments, steps, provenance)


def _examples(check: HeldOutCheck, count: int) -> list[Example]:
    """Each scores one fold of a new deal. None sees the exam."""
    exam = check.folds[EXAM[0]]
    cells = np.setdiff1d(check.evidence.cells, exam)
    splits = [Holdout(check.site.grid.shape, cells, seed).held(0) for seed in range(count)]
    return [check.example(held, exam) for held in splits if 0 < len(held) <= len(cells) / 2]


def _rmse_db(network: Network, exams: list[Example]) -> float:
    errors, corrections, _ = np.hstack([examine(network, exam) for exam in exams])
    return float(np.sqrt(np.mean((errors - corrections) ** 2)))
