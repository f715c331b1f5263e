"""The customer's report: the verdict, the map, the holes and the servers, and last how far to trust the model."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from radiomap_ros.analysis.brief import Brief
from radiomap_ros.analysis.patches import Hole, holes_of, place_text
from radiomap_ros.analysis.verdict import SURE, LevelVerdict, Verdict, confidence_text
from radiomap_ros.belief.scans import HANDOVER_MARGIN_DB
from radiomap_ros.readings import is_dated
from radiomap_ros.settings.report import ReportSettings
from radiomap_ros.survey.radio_map import RadioMap
from radiomap_ros.survey.validation import cross_validate
from radiomap_ros.web.page import document
from radiomap_ros.web.scene import MOST_MARKS, Scene, backdrop_of
from radiomap_ros.web.stills import stills_of


def write_report(path: Path, radio_map: RadioMap, brief: Brief, verdict: Verdict, settings: ReportSettings) -> Path:
    site = radio_map.site
    backdrop = backdrop_of(site, settings)
    holes = holes_of(radio_map, brief.threshold_dbm)
    scene = Scene.of(radio_map, brief, holes)
    html = document(
        "report.html",
        scene,
        backdrop,
        title=settings.title or f"Radio coverage: {radio_map.name}",
        site=site,
        above=radio_map.heights.above,
        surveyed=_surveyed(radio_map),
        drawn=radio_map.has_drawn_area,
        verdict=verdict,
        sure=SURE,
        confidence_text=confidence_text,
        place_text=partial(place_text, site),
        most_marks=MOST_MARKS,
        handover_db=HANDOVER_MARGIN_DB,
        levels=[_level(radio_map, scene, level, holes) for level in verdict.levels],
        doubts=[still for one in verdict.levels for still in stills_of(scene, one.level, ["std"], tracked="std")],
        **_diagnostics(radio_map),
    )
    path.write_text(html, "utf-8")
    return path


def _surveyed(radio_map: RadioMap) -> str:
    times_s = radio_map.run.survey.journal.readings(mapped_only=True).time_s
    if not is_dated(times_s):
        return ""
    days = (f"{datetime.fromtimestamp(end(times_s), UTC):%F}" for end in (np.nanmin, np.nanmax))
    return f"Surveyed {' to '.join(dict.fromkeys(days))}."


def _level(radio_map: RadioMap, scene: Scene, level: LevelVerdict, holes: Sequence[Hole]) -> dict[str, Any]:
    k = level.level
    qualities = list(radio_map.quality)
    planes = (-1, *scene.site.grid.shape)
    values = {one.key: one.values.reshape(planes)[k][radio_map.area.reshape(planes)[k]] for one in scene.layers}
    return {
        "height_m": level.height_m,
        "maps": stills_of(scene, k, ["mean", "coverage"], marked="coverage"),
        "holes": [hole for hole in holes if hole.patch.level == k],
        "servers": stills_of(scene, k, ["best_server", "overlap", "handover"]),
        "shares": {key: np.mean(values.get(key, 0) >= least) for key, least in (("overlap", 2), ("handover", 1))},
        "quality": stills_of(scene, k, qualities),
        "percentiles": {name: np.percentile(values[name], [5, 50]) for name in qualities},
    }


def _diagnostics(radio_map: RadioMap) -> dict[str, Any]:
    survey = radio_map.run.survey
    own = len(radio_map.transmitters)
    served = radio_map.best_server[radio_map.area] + 1
    shares = np.bincount(served, minlength=len(radio_map.servers) + 1) / len(served)
    return {
        "summary": radio_map.summary,
        "correction": radio_map.correction,
        "transmitters": list(zip(_transmitters(radio_map), shares[1:], strict=False)),
        "others": len(radio_map.servers) - own,
        "others_share": shares[1 + own :].sum(),
        "unknown_share": shares[0],
        "scores": None if survey.lost_prior else cross_validate(survey, bool(radio_map.correction)),
    }


def _transmitters(radio_map: RadioMap) -> Iterator[dict[str, Any]]:
    """Each one's model, as the run had it."""
    survey = radio_map.run.survey
    summarised = radio_map.summary.get("transmitters", {})
    for name in radio_map.transmitters:
        yield {
            "name": name,
            "readings": survey.counts.get(name, 0),
            "model": survey.priors.get(name) or summarised.get(name, {}).get("model", "not recorded"),
        }
