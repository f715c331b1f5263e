"""The report: one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, to_hex

from radiomap_ros.estimation.validation import cross_validate
from radiomap_ros.export.picture import Panel, figure_of, map_panels
from radiomap_ros.site.site import Site
from radiomap_ros.survey.radio_map import RadioMap


def write_report(path: Path, radio_map: RadioMap, threshold_dbm: float) -> Path:
    site = radio_map.site
    run = radio_map.run
    count = len(radio_map.transmitters)
    chance = radio_map.coverage(threshold_dbm)
    palette = colormaps["tab10" if count <= 10 else "tab20"]
    colours = [to_hex(palette(k % palette.N)) for k in range(count)]
    panels = map_panels(radio_map)
    title = f"Probability of more than {threshold_dbm:g} dBm"
    panels.append(Panel(title, chance, {"cmap": "RdYlBu", "vmin": 0, "vmax": 1}))
    if count > 1:
        style = {"cmap": ListedColormap(colours), "vmin": 0.5, "vmax": count + 0.5, "interpolation": "nearest"}
        panels.append(Panel("Best server", radio_map.best_server + 1, style))
    wanted = site.weights > 0
    shares = np.bincount(radio_map.best_server[wanted], minlength=count) / wanted.sum()
    page = Template(files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True, trim_blocks=True)
    html = page.render(
        title=run.folder.resolve().name if run.folder else "Radio map",
        summary=run.summary,
        correction=radio_map.correction,
        site=site,
        threshold_dbm=threshold_dbm,
        covered=chance[wanted].mean(),
        unsure=np.mean(abs(chance[wanted] - 0.5) < 0.4),
        pictures={panel.title: _png(site, panel) for panel in panels},
        transmitters=zip(radio_map.transmitters, colours, shares, _trust(radio_map), strict=True),
    )
    path.write_text(html, "utf-8")
    return path


def _trust(radio_map: RadioMap) -> Iterator[dict[str, Any]]:
    """Each transmitter's model, as the run had it, and that model's score on held-out readings."""
    survey = radio_map.run.survey
    readings = survey.journal.readings(mapped_only=True)
    summarised = radio_map.summary.get("transmitters", {})
    for name in radio_map.transmitters:
        own = readings[readings.transmitter == np.array(name, object)]
        yield {
            "readings": len(own),
            "model": survey.priors.get(name) or summarised.get(name, {}).get("model", "not recorded"),
            "score": None if survey.lost_prior else cross_validate(survey.estimator, own),
            "excuse": "that prior is not at hand to score" if survey.lost_prior else "too few places to hold any out",
        }


def _png(site: Site, panel: Panel) -> str:
    file = io.BytesIO()
    figure_of(site, [panel]).savefig(file, format="png", dpi=160, bbox_inches="tight", metadata={"Software": None})
    return base64.b64encode(file.getvalue()).decode()
