"""`radiomap train`."""

import shlex
from argparse import ArgumentParser, Namespace
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from radiomap_ros.errors import RadiomapError
from radiomap_ros.sim import corpus
from radiomap_ros.sim.world import World

if TYPE_CHECKING:
    from radiomap_ros.estimation.trainable import Training

_report = partial(print, flush=True)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("network", choices=["generator", "hgat"])
    add("--out", type=Path, required=True, help="the weights; training resumes from this file")
    add("--start", type=Path, metavar="WEIGHTS", help="continue from these, and not from random ones")
    add("--worlds", type=Path, default=Path("runs/worlds"), help="where traced worlds are kept")
    add("--count", type=int, help="train on only the first so many worlds")
    add("--steps", type=int, help="gradient steps; by default enough for a start from random weights")
    add("--run", type=Path, help="fine-tune hgat on this run's readings, in place of traced worlds")


def run(arguments: Namespace) -> None:
    _check(arguments)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    if arguments.run:
        _fine_tune(arguments)
    elif arguments.network == "hgat":
        _hgat(arguments)
    else:
        _generator(arguments)


def _check(arguments: Namespace) -> None:
    if arguments.steps is not None and arguments.steps < 1:
        raise RadiomapError("--steps must be positive")
    most = len(corpus.recipes("train"))
    if arguments.count is not None and not 1 <= arguments.count <= most:
        raise RadiomapError(f"--count must be from 1 to {most}")
    if arguments.run and arguments.network != "hgat":
        raise RadiomapError("--run is for hgat: the generator adapts during a survey, if model.adapt_every is set")
    if arguments.run and (arguments.start or arguments.count):
        raise RadiomapError("--run starts from the run's own weights and readings, so it takes no --start or --count")


def _generator(arguments: Namespace) -> None:
    from radiomap_ros.estimation.generator.network import Generator
    from radiomap_ros.estimation.generator.pretraining import STEPS, pretrain
    from radiomap_ros.sim.training_scenes import traced_of

    training = _training(arguments, STEPS, corpus.description(arguments.count))
    training.begin(Generator)  # to refuse a wrong file before anything is traced
    train, validation = _worlds(arguments)
    pretrain([*map(traced_of, train)], [traced_of(world, 1) for world in validation], training, _report)


def _hgat(arguments: Namespace) -> None:
    from radiomap_ros.estimation.correction.network import Hgat
    from radiomap_ros.estimation.correction.pretraining import STEPS, pretrain
    from radiomap_ros.estimation.weights import digest, shipped
    from radiomap_ros.sim.training_scenes import scene_of

    priors = f"priors from the generator with SHA-256 {digest(shipped('generator'))}"
    training = _training(arguments, STEPS, f"{corpus.description(arguments.count)}; {priors}")
    training.begin(Hgat)  # to refuse a wrong file before anything is traced
    train, validation = _worlds(arguments)
    pretrain([*map(scene_of, train)], [*map(scene_of, validation)], training, _report)


def _fine_tune(arguments: Namespace) -> None:
    from radiomap_ros.estimation.correction.fine_tuning import STEPS, fine_tune
    from radiomap_ros.survey.plane_survey import plane_of
    from radiomap_ros.survey.survey import Survey

    if arguments.out.exists():
        raise RadiomapError(f"{arguments.out} exists, and fine-tuning overwrites nothing: choose another --out")
    training = _training(arguments, STEPS, f"the readings of the run {arguments.run.resolve().name}")
    with closing(plane_of(Survey.reopen(arguments.run))) as survey:
        fine_tune(survey.corrected_layer(), survey.channels, training, _report)


def _training(arguments: Namespace, default_steps: int, description: str) -> "Training":
    """The command is recorded with its files' names alone, since weights get passed on."""
    from radiomap_ros.estimation.trainable import Training

    steps = arguments.steps or default_steps
    options = {"--start": arguments.start, "--run": arguments.run, "--count": arguments.count, "--steps": steps}
    words = ["radiomap", "train", arguments.network]
    for option, value in (options | {"--out": arguments.out}).items():
        if value:
            words += [option, value.resolve().name if isinstance(value, Path) else str(value)]
    return Training(arguments.out, steps, shlex.join(words), description, arguments.start)


def _worlds(arguments: Namespace) -> tuple[list[World], list[World]]:
    train = list(islice(corpus.worlds("train", arguments.worlds, _report), arguments.count))
    validation = list(corpus.worlds("validation", arguments.worlds, _report))
    _report("planning tours")
    return train, validation
