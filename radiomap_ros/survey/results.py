"""From a survey to its map and its run folder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from radiomap_ros import background
from radiomap_ros.arrays import Floats
from radiomap_ros.belief.scans import POOLED, POOLED_NAMES
from radiomap_ros.estimation.priors import Prior
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.site import Site
from radiomap_ros.store.flight_log import flight_summary, flown_tracks
from radiomap_ros.store.run_folder import PICTURE, Track, joined, write_run
from radiomap_ros.store.staging import replacing, staged
from radiomap_ros.survey.radio_map import RadioMap
from radiomap_ros.survey.run import MemoryRun
from radiomap_ros.survey.survey import Survey

_CROWD = 4


@contextmanager
def new_survey(site: Site, settings: Settings, out: Path | None, prior: Prior | None = None) -> Iterator[Survey]:
    """In memory, or in a new folder that appears only if the block runs to its end."""
    with staged(out) if out else nullcontext() as folder:
        survey = Survey.begin(site, settings, folder, prior)
        with closing(survey) if out else nullcontext():
            yield survey


def conclude(
    survey: Survey,
    summary: Mapping[str, Any],
    tracks: Sequence[Track],
    truth_dbm: Floats | None = None,
    correct: bool = True,
) -> RadioMap:
    """The survey's map. A survey with a folder also writes it there, with `truth_dbm` in the picture.

    Whoever asks for no network waits for none: the corrected layer is then made when it is first wanted. So it is
    for a crowd of transmitters, whose coverage comes from the strongest level, which is not corrected; and in three
    dimensions, where the check of the correction takes as long as the map.
    """
    stored = survey.solved()
    run = MemoryRun(survey, {**summary, **_models(survey)}, joined([track.points_m for track in tracks]))
    radio_map = RadioMap.of_run(survey.journal, stored, run)
    if survey.journal.path is None:
        return radio_map
    crowded = stored.serving and len(stored.transmitters) > _CROWD
    corrects = correct and not crowded and not survey.site.in_3d and survey.settings.model.factors != "stationary"
    folder = survey.journal.path.parent
    _ = run.read_m  # the picture needs these, and may not read the journal
    with background.prepared(partial(_drafted_picture, radio_map, corrects, truth_dbm)) as save_picture:
        if corrects:
            stored = stored._replace(correction=run.correction)
            run.summary["correction"] = run.correction.notes
        write_run(folder, survey.journal, stored, tracks, run.summary)
        with replacing(folder / PICTURE) as draft:
            save_picture(draft, radio_map.corrected().strongest.mean_dbm if corrects else None)
    return radio_map


def conclude_flight(
    survey: Survey, summary: Mapping[str, Any], truth_dbm: Floats | None = None, correct: bool = False
) -> RadioMap:
    """Of a survey that the nodes have flown."""
    facts = {"protocol": survey.settings.planner.protocol, **summary, **flight_summary(survey.journal)}
    return conclude(survey, facts, flown_tracks(survey.journal), truth_dbm, correct)


def _models(survey: Survey) -> dict[str, Any]:
    priors = survey.priors
    models = {name: {"readings": count, "model": priors.get(name, "")} for name, count in survey.counts.items()}
    pooled = {name.removeprefix(POOLED): models.pop(name) for name in POOLED_NAMES if name in models}
    return {"transmitters": models, **({"pooled": pooled} if pooled else {})}


def _drafted_picture(
    radio_map: RadioMap, corrects: bool, truth_dbm: Floats | None
) -> Callable[[Path, Floats | None], None]:
    from radiomap_ros.export.picture import drafted_picture

    return drafted_picture(radio_map, corrects, truth_dbm)
