"""The default link: the topics of MAVROS's router. It has no wheel, so `router.py` stands in for it."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import autopilots
import pytest
from test_autopilots import flight

FIELDS = """std_msgs/Header header; uint8 framing_status; uint8 magic; uint8 len; uint8 incompat_flags
uint8 compat_flags; uint8 seq; uint8 sysid; uint8 compid; uint32 msgid; uint16 checksum
uint64[<=33] payload64; uint8[<=13] signature"""
CMAKE = """cmake_minimum_required(VERSION 3.20)
project(mavros_msgs)
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)
rosidl_generate_interfaces(mavros_msgs msg/Mavlink.msg DEPENDENCIES std_msgs)
ament_package()
"""
PACKAGE = """<package format="3"><name>mavros_msgs</name><version>0.0.0</version><description>For a test</description>
<maintainer email="maintainers@radiomap-ros.invalid">The radiomap_ros project</maintainer><license>Apache-2.0</license>
<member_of_group>rosidl_interface_packages</member_of_group><export><build_type>ament_cmake</build_type></export></package>
"""


@pytest.fixture
def mavros_msgs(tmp_path, monkeypatch):
    source = tmp_path / "mavros_msgs"
    (source / "msg").mkdir(parents=True)
    (source / "msg" / "Mavlink.msg").write_text(FIELDS.replace("; ", "\n"))
    (source / "CMakeLists.txt").write_text(CMAKE)
    (source / "package.xml").write_text(PACKAGE)
    build = f"{sys.executable} -m colcon build >&2 && source install/local_setup.bash >&2 && env -0"
    built = subprocess.run(["bash", "-c", build], cwd=source, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    for name, _, value in (line.partition("=") for line in built.stdout.split("\0")):
        if name.endswith("PATH"):
            monkeypatch.setenv(name, value)


def test_with_default_settings_it_finds_its_mavros_and_flies_as_safely(mavros_msgs, tmp_path):
    ports = []

    @contextmanager
    def behind_mavros(*arguments):
        with autopilots.model(*arguments, system_id=3) as airfield:
            ports.append(airfield.link["vehicle.link"].removeprefix("udp:"))
            yield airfield._replace(link={})

    def start_router(domain):
        command = [sys.executable, Path(__file__).with_name("router.py"), ports[0], "3"]
        return autopilots.running(command, tmp_path, os.environ | {"ROS_DOMAIN_ID": str(domain)})

    with (
        flight((behind_mavros, "px4"), tmp_path, {"planner.distance_m": 400}) as drone,
        start_router(drone.nodes.domain),
    ):
        drone.launch()
        drone.fly_on(30)
        drone.crew.select("land")
        drone.state(lambda state: state.code == "LANDED")
        drone.crew.until(lambda: not drone.crew.armed)
        drone.crew.take_off(10)
        drone.home_m = drone.crew.now.place_m
        drone.crew.select("guided")
        assert abs(drone.crew.wait(10)[-1].place_m - drone.home_m) < 2
        assert drone.call("start").success
        drone.ends_at_home("DISTANCE")
        assert "Survey under way" in drone.crew.texts
