"""Which folder a survey gets. Each claim is made by a process of its own, as the nodes make theirs."""

import multiprocessing
import os
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from radiomap_ros import RadiomapError
from radiomap_ros.ingest.sites import load_area
from radiomap_ros.planning.reasons import Hold, Stop
from radiomap_ros.settings.run import RunSettings
from radiomap_ros.settings.site import SiteSettings
from radiomap_ros.store.flight_log import Entry, log_flight
from radiomap_ros.store.journal import Journal
from radiomap_ros.survey.folders import claim_folder, resumed_area

SITE = SiteSettings(fence=str(Path(__file__).with_name("format1") / "fence.geojson"))
OTHER_SITE = SITE.model_copy(update={"margin_m": 8})


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


@contextmanager
def node(name, site=SITE, **run):
    with multiprocessing.get_context("fork").Pool(1) as process:
        yield process.apply(claim_folder, [RunSettings(**run), name, site])


def survey(mode, reason, **run):
    with node("belief", **run) as folder, closing(Journal(folder / "survey.db", load_area(SITE).site)) as journal:
        log_flight(journal, Entry(mode, reason, [1, 1], 500), [], None)
    return folder


def test_each_new_survey_gets_a_new_folder():
    assert [survey("finished", Stop.DISTANCE).name for _ in range(3)] == ["survey", "survey-2", "survey-3"]


@pytest.mark.parametrize(("mode", "reason"), [("finished", Stop.BATTERY), ("waiting", Hold.LANDED), ("surveying", "")])
def test_a_survey_that_stopped_short_goes_on_today_and_at_the_same_site(mode, reason):
    survey("finished", Stop.USER)
    folder = survey(mode, reason)
    with node("follower") as same:
        assert same == folder
    os.utime(folder / "survey.db", (0, folder.stat().st_mtime - 24 * 3600))
    assert survey(mode, reason).name == "survey-3"
    with node("follower", OTHER_SITE) as new:
        assert new.name == "survey-4"


def test_a_node_that_is_restarted_after_the_end_rejoins_the_others():
    with node("follower") as folder:
        assert survey("finished", Stop.DISTANCE) == survey("finished", Stop.DISTANCE) == folder


def test_a_named_folder_is_always_that_folder_and_has_one_owner(tmp_path):
    named = {"folder": str(tmp_path / "mine")}
    assert survey("finished", Stop.DISTANCE, **named) == survey("finished", Stop.DISTANCE, **named)
    with node("follower", **named), pytest.raises(RadiomapError, match="another follower"), node("follower", **named):
        pass


def test_a_survey_goes_on_in_its_own_metres_from_a_take_off_point_that_has_moved():
    folder = survey("finished", Stop.BATTERY)
    first = load_area(SITE)
    moved = SITE.model_copy(update={"home": tuple(first.site.datum.to_degrees([1, 0]))})
    with node("follower", moved) as same:
        area = resumed_area(same, moved)
    assert same == folder and area.site.same_as(first.site) and area.home_m == pytest.approx((1, 0), abs=1e-6)
