"""The link: its addresses and ports, whom it heeds, and all that it ever sends."""

import os
import random
import socket
from types import SimpleNamespace

import pytest
from autopilots import free_port
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from rig import Rig

from radiomap_ros import RadiomapError
from radiomap_ros.planning.reasons import Hold, Stop
from radiomap_ros.settings.settings import Settings
from radiomap_ros.settings.vehicle import Address
from radiomap_ros.vehicle.companion import status_text
from radiomap_ros.vehicle.frames import fields_of, frame_of
from radiomap_ros.vehicle.link import open_link
from radiomap_ros.vehicle.orders import Mode


def address(text):
    return Settings().changed({"vehicle.link": text}).vehicle.address


def heartbeat(system, component=1, kind=mavlink.MAV_TYPE_QUADROTOR, mode=4):
    sender = mavlink.MAVLink(None, system, component)
    return sender.heartbeat_encode(kind, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, 129, mode, 4).pack(sender)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("udp:14540", ("udpin", "127.0.0.1", 14540)),
        ("udp://:14540", ("udpin", "127.0.0.1", 14540)),
        ("udpin:127.0.0.2:14550", ("udpin", "127.0.0.2", 14550)),
        ("udpout:localhost:14580", ("udpout", "localhost", 14580)),
        ("/dev/ttyAMA0", ("serial", "/dev/ttyAMA0", 921_600)),
        (" /dev/ttyUSB0,57600", ("serial", "/dev/ttyUSB0", 57_600)),
        ("serial:///dev/serial/by-path/usb-0:1.2:1.0:115200", ("serial", "/dev/serial/by-path/usb-0:1.2:1.0", 115_200)),
    ],
)
def test_a_link_is_written_as_mavproxy_and_mavros_write_it(text, meant):
    assert address(text) == meant


@pytest.mark.parametrize("text", ["", "14540", "udp:99999", "tcp:127.0.0.1:5760", "ttyUSB0"])
def test_another_link_is_refused_by_name(text):
    with pytest.raises(RadiomapError, match=r"vehicle\.link.*udp:PORT"):
        address(text)


def test_a_udp_port_has_one_owner_and_answers_only_where_it_is_told_to():
    where = Address("udpin", "127.0.0.1", free_port())
    link = open_link(where)
    with pytest.raises(RadiomapError, match="in use"):
        open_link(where)
    with socket.socket(type=socket.SOCK_DGRAM) as vehicle, socket.socket(type=socket.SOCK_DGRAM) as stranger:
        vehicle.sendto(b"ours", where[1:])
        ((_, sender),) = link.read(5)
        link.answer(sender)
        stranger.sendto(b"theirs", where[1:])
        assert link.read(5)[0][0] == b"theirs"
        link.write(b"setpoint")
        assert vehicle.recv(100) == b"setpoint"
    link.close()


def test_a_serial_port_is_opened_again_when_it_comes_back(tmp_path):
    link = open_link(address(f"{tmp_path}/port:57600"))
    for _ in range(2):
        with pytest.raises(RadiomapError, match="cannot use"):
            link.read(0)
        link.write(b"lost")
        autopilot, port = os.openpty()
        (tmp_path / "port").symlink_to(os.ttyname(port))
        assert link.read(0) == [(b"", None)]
        with pytest.raises(RadiomapError, match="lock"):
            open_link(address(f"{tmp_path}/port")).read(0)
        os.write(autopilot, heartbeat(1))
        link.write(b"\xfd\n\x03")
        assert link.read(5)[0][0] == heartbeat(1) and os.read(autopilot, 100) == b"\xfd\n\x03"
        (tmp_path / "port").unlink()
        os.close(autopilot)
        os.close(port)


@pytest.mark.parametrize("make", ["ardupilot", "px4"])
def test_a_whole_flight_sends_nothing_that_arms_changes_mode_or_sets_a_parameter(make):
    drone = Rig(make, height_m=0)
    drone.take_off()
    drone.start().finishes(Stop.COVERED)
    drone.fly(2)
    asking = {"PARAM_REQUEST_READ", "MISSION_REQUEST_LIST", "MISSION_ACK", "COMMAND_LONG"}
    telling = {"HEARTBEAT", "STATUSTEXT", "SET_POSITION_TARGET_LOCAL_NED"}
    assert {message.get_type() for message in drone.heard(None)} == asking | telling
    assert {order.command for order in drone.heard("COMMAND_LONG")} == {mavlink.MAV_CMD_SET_MESSAGE_INTERVAL}
    texts = [text.text for text in drone.heard("STATUSTEXT")]
    assert texts[-3:] == ["Survey under way", "Survey returns: area covered", "Survey ended: area covered"]


def test_every_status_fits_a_status_text():
    assert max(len(status_text(Mode.RETURNING, reason)) for reason in (*Hold, *Stop)) <= 50


def test_other_vehicles_other_components_and_noise_on_the_link_change_nothing():
    drone, rng = Rig("ardupilot").start(), random.Random(0)
    other = Rig("ardupilot", at_m=500 + 100j, height_m=0).vehicle
    other._mavlink.srcSystem = 2

    def disturb():
        for data in (
            other.step(0.1),
            heartbeat(1, component=154, mode=0),
            rng.randbytes(rng.randrange(3)) + bytes(300),
        ):
            assert not drone.companion.receive(data, drone.time_s)
        return drone.mode is Mode.FINISHED

    assert drone.fly(200, disturb) and drone.follower.reason is Stop.COVERED and not drone.faults


def test_a_wrong_system_id_and_a_plane_are_named():
    drone = Rig("ardupilot", {"vehicle.system_id": 7})
    assert drone.follower.reason is Hold.NO_AUTOPILOT and "only system 1 is heard" in drone.faults[0]
    drone.companion.receive(heartbeat(7, kind=mavlink.MAV_TYPE_FIXED_WING), drone.time_s)
    drone.fly(1)
    assert drone.follower.reason is Hold.UNSUPPORTED


def test_a_long_guided_timeout_is_reported_to_the_crew():
    drone = Rig("ardupilot", height_m=0)
    drone.vehicle.parameters["GUID_TIMEOUT"] = 3
    drone.take_off()
    assert any("GUID_TIMEOUT" in text.text for text in drone.heard("STATUSTEXT"))


def test_frames_survive_the_fields_of_the_routers_message():
    drone = Rig("px4").start()
    for frame, message in zip(drone.frames, drone.heard(None), strict=True):
        fields = fields_of(frame)
        assert (fields["msgid"], fields["checksum"], fields["sysid"]) == (message.get_msgId(), message.get_crc(), 1)
        assert frame_of(SimpleNamespace(**fields, signature=[])) == frame
