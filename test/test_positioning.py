"""Readings get the position of their own time, or none."""

import math

import numpy as np
import pytest

from radiomap_ros import Grid, RadiomapError
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.datum import Datum
from radiomap_ros.site.site import Site
from radiomap_ros.vehicle import intake as intake_module
from radiomap_ros.vehicle.intake import Heard, Intake
from radiomap_ros.vehicle.locator import Locator

SITE = Site.of_grid(Grid((10, 10), (50, 50)), datum=Datum(-33.9, 151.2))


def locator_and_intake(**changes):
    settings = Settings().changed(changes)
    locator = Locator(SITE, settings.vehicle)
    locator.height(40.0)
    return locator, Intake(locator.track, settings)


def fix(locator, time_s, north_m=0.0):
    """Flying east at 10 m/s."""
    locator.fix(time_s, *SITE.datum.to_degrees([10 * time_s, north_m]))


def test_a_reading_is_placed_where_it_was_taken_whatever_the_order_of_arrival():
    locator, intake = locator_and_intake(**{"radio.latency_s": 0.3})
    fix(locator, 10)
    for time_s in (11.2, 10.55):
        intake.hear(Heard(time_s, -70.0), "", 11.2)
    assert intake.place(11.2) == 0 and not intake.next_batch()  # no extrapolation
    fix(locator, 11)
    assert intake.place(11.2) == 0 and intake.next_batch()
    assert np.c_[intake.batch.xy_m, intake.batch.z] == pytest.approx(np.array([[102.5, 0, 40], [109, 0, 40]]), abs=1e-6)
    assert sorted(intake.batch.sequence) == [1, 2]


@pytest.mark.parametrize("fault", ["spike", "glitch", "dropout"])
def test_no_reading_is_placed_by_a_jump_or_across_a_dropout(fault):
    locator, intake = locator_and_intake()
    lost = 0
    for step in range(10, 200):
        time_s, bad = step / 10, step == 50 if fault == "spike" else 50 <= step < 75
        intake.hear(Heard(time_s + 0.05, -70.0), "", time_s)
        if not (bad and fault == "dropout"):
            fix(locator, time_s, 40.0 * bad)
        lost += intake.place(time_s)
    assert intake.next_batch() and 20 < lost < 65 and len(intake.batch) + lost == 189
    assert intake.batch.xy_m == pytest.approx(np.c_[10 * intake.batch.time_s, 0 * intake.batch.x], abs=1e-6)


def test_a_moved_origin_is_never_paired_with_the_old_one():
    locator, _ = locator_and_intake()
    known = 0
    for step in range(10, 100):
        time_s, origin_m = step / 20, np.array([5.0, 0, 0] if step < 51 else [5, 30, 2])
        locator.pose(time_s, np.array([10 * time_s, 0, 40]) - origin_m)
        if step % 4 == 0:
            fix(locator, time_s - 0.02)
        local_m, offset_m = locator.state(time_s)
        if offset_m is not None:
            known += 1
            assert local_m + offset_m == pytest.approx([10 * time_s, 0, 40], abs=1e-6)
    assert known > 80 and locator.state(10) == (None, None)


def test_positions_go_on_after_the_clock_is_set_back():
    locator, _ = locator_and_intake()
    for time_s in (100, 101, 1, 2):
        fix(locator, time_s)
    assert locator.track.at(1.5) == pytest.approx([15, 0, 40], abs=1e-6) and locator.track.at(0.5) is None


@pytest.mark.parametrize(
    ("reading", "frame", "message"),
    [
        (Heard(1, math.nan), "", "not a number"),
        (Heard(1, -999), "", "not a number"),
        (Heard(1, -70), "odom", "radio.frame"),
        (Heard(1, -70, los=7), "", "line of sight"),
        (Heard(1, -70, "x" * 1000), "", "characters"),
        (Heard(1e9, -70), "", "future"),
    ],
)
def test_a_bad_reading_is_refused_by_name(reading, frame, message):
    with pytest.raises(RadiomapError, match=message):
        locator_and_intake()[1].hear(reading, frame, 1)


def test_a_batch_is_kept_until_confirmed_and_overload_is_refused(monkeypatch):
    monkeypatch.setattr(intake_module, "MOST_WAITING", 3)
    locator, intake = locator_and_intake()
    fix(locator, 1)
    for level in (-70, -71, -72):
        intake.hear(Heard(1, level), "", 1)
        intake.place(1)
        assert intake.next_batch() == (level == -70)
    with pytest.raises(RadiomapError, match="overload"):
        intake.hear(Heard(1, -73), "", 1)
    intake.confirm(intake.batch_id - 1)
    assert intake.batch.rss_dbm.tolist() == [-70]
    intake.confirm(intake.batch_id)
    assert intake.next_batch() and intake.batch.rss_dbm.tolist() == [-71, -72] and intake.delivered == 1
