"""Autopilots that speak MAVLink over loopback: the project's model, and the simulators of ArduCopter and PX4."""

import ctypes
import fcntl
import os
import random
import select
import socket
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from crew import Crew
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from radiomap_ros.settings.simulator import SimulatorSettings
from radiomap_ros.sim.autopilot import SimulatedAutopilot
from radiomap_ros.site.datum import Datum

DATUM = Datum(47.397742, 8.545594)
SITL_SPEEDUP = float(os.environ.get("RADIOMAP_SITL_SPEEDUP", 4))
MODEL_SPEEDUP, MODEL_STEP_S = 15, 0.1
VARIABLES = {"ardupilot": "RADIOMAP_ARDUPILOT", "px4": "RADIOMAP_PX4"}
NEW_NETWORK, SET_FLAGS, UP = 0x40000000, 0x8914, 0x1


class Airfield(NamedTuple):
    crew: Crew
    link: dict  # the follower's settings
    recharge: Any


def free_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def model(make, folder, endurance_s, wind_mps, system_id=1):
    settings = SimulatorSettings(autopilot=make, endurance_s=endurance_s, wind_mps=wind_mps, origin_m=(7, -3, 1))
    autopilot = SimulatedAutopilot(settings, DATUM, 0j, 0.0, system_id=system_id)
    port, done = free_port(), threading.Event()
    autopilot.configure_as_advised()
    with Crew(make, DATUM, system_id=system_id) as crew:
        thread = threading.Thread(target=serve, args=[autopilot, port, crew, done])
        thread.start()
        try:
            yield Airfield(crew, {"vehicle.link": f"udp:{port}"}, lambda: setattr(autopilot.craft, "charge", 1.0))
        finally:
            done.set()
            thread.join()


def serve(autopilot, follower_port, crew, done):
    """It forwards the follower's frames to the crew. While setpoints come, it waits a little for each."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.bind(("127.0.0.1", 0))
        while not done.is_set():
            began_s, awaited = time.monotonic(), autopilot.stack.streamed
            period_s = MODEL_STEP_S / (1 if crew.wants_real_time() else MODEL_SPEEDUP)
            data = autopilot.step(MODEL_STEP_S)
            for port in (follower_port, crew.port):
                link.sendto(data, ("127.0.0.1", port))
            while (left_s := began_s + (0.25 if awaited else period_s) - time.monotonic()) > 0:
                if select.select([link], [], [], left_s)[0]:
                    frame, (_, port) = link.recvfrom(65_536)
                    autopilot.receive(frame)
                    if frame[7] == mavlink.MAVLINK_MSG_ID_SET_POSITION_TARGET_LOCAL_NED:
                        awaited = False
                    elif port == follower_port:
                        link.sendto(frame, ("127.0.0.1", crew.port))


@contextmanager
def ardupilot(make, folder, endurance_s, wind_mps):
    executable, port = executable_of(make), 14_551
    capacity_mah = round(28_000 * endurance_s / 3600)  # it hovers on 28 A
    parameters = {
        "GUID_TIMEOUT": 0.5,
        "BATT_CAPACITY": capacity_mah,
        "BATT_LOW_MAH": round(0.07 * capacity_mah),
        "BATT_FS_LOW_ACT": 1,
        "SIM_WIND_SPD": wind_mps,
        "SIM_WIND_DIR": 270,
        "SIM_WIND_T_ALT": 5,
        "LOG_BACKEND_TYPE": 0,
    }
    (folder / "test.parm").write_text("".join(f"{name} {value}\n" for name, value in parameters.items()))
    defaults = executable.parents[3] / "Tools/autotest/default_params/copter.parm"
    with own_network(), Crew(make, DATUM) as crew:
        command = [executable, "-w", "--model", "+", "--speedup", str(SITL_SPEEDUP)]
        command += ["--home", f"{DATUM.latitude},{DATUM.longitude},488,30", "--defaults", f"{defaults},test.parm"]
        command += ["--serial0", f"udpclient:127.0.0.1:{crew.port}", "--serial1", f"udpclient:127.0.0.1:{port}"]
        command += [word for number in (2, 5, 6, 7, 8) for word in (f"--serial{number}", "none")]
        with running(command, folder, os.environ):
            link = {"vehicle.link": f"udp:{port}"}
            yield Airfield(crew, link, lambda: crew.command(mavlink.MAV_CMD_BATTERY_RESET, 1, 100))


@contextmanager
def px4(make, folder, endurance_s, wind_mps):
    """Its built-in simulator has no wind, and refills the battery on disarming."""
    executable, instance = executable_of(make), random.randint(1, 9)
    parameters = {
        "SIH_KDV": os.environ.get("RADIOMAP_PX4_DRAG", 0.2),  # at the stock 1.0, drag alone tilts it 39° at 8 m/s
        "SIM_BAT_DRAIN": endurance_s,
        "SIM_BAT_MIN_PCT": 0,
        "BAT1_V_LOAD_DROP": 0,
        "COM_OBL_RC_ACT": 5,  # hold, since no transmitter is there
        "COM_DISARM_PRFLT": 30,
        "SDLOG_MODE": -1,
    }
    (folder / "px4-rc.params").write_text("".join(f"param set {name} {value}\n" for name, value in parameters.items()))
    environment = {
        "PATH": f"{folder}:/usr/bin:/bin",
        "PX4_SIM_MODEL": "sihsim_quadx",
        "PX4_SIM_SPEED_FACTOR": str(SITL_SPEEDUP),
        "PX4_HOME_LAT": str(round(DATUM.latitude * 1e7)),
        "PX4_HOME_LON": str(round(DATUM.longitude * 1e7)),
    }
    command = [executable, "-d", "-i", str(instance), "-w", folder, executable.parents[1] / "etc"]
    with own_network(), Crew(make, DATUM, 14_550, instance + 1) as crew, running(command, folder, environment):
        link = {"vehicle.link": f"udp:{14_540 + instance}", "vehicle.system_id": instance + 1}
        yield Airfield(crew, link, lambda: None)


def executable_of(make):
    if not os.environ.get(VARIABLES[make]):
        pytest.skip(f"{VARIABLES[make]} does not name a simulator")
    return Path(os.environ[VARIABLES[make]]).resolve()


@contextmanager
def running(command, folder, environment):
    with (folder / "autopilot.log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        yield
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()
        process.wait()


@contextmanager
def own_network():
    """The real simulators listen on every address, so this thread and all that it starts get a loopback alone."""
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as outside:
        assert libc.unshare(NEW_NETWORK) == 0, "these tests need a network namespace: run them under `unshare -rn`"
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
            yield
        finally:
            libc.setns(outside.fileno(), NEW_NETWORK)
