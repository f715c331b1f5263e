"""Run one node until Ctrl-C: `python -m radiomap_ros.nodes.main [PACKAGE.]NAME [--ros-args ...]`."""

import ctypes
import faulthandler
import os
import signal
import sys
import time
from importlib import import_module
from typing import NoReturn

from radiomap_ros.errors import RadiomapError
from radiomap_ros.nodes.transport import avoid_shared_memory
from radiomap_ros.settings.graph import DRIVERS, REFUSED

_TRIM_S = 30.0
# For `mallopt`. Each plan and each map reuses the pages of the last, in whichever thread: fresh ones are slow.
_MALLOC = {"M_ARENA_MAX": (-8, 1), "M_MMAP_THRESHOLD": (-3, 32 * 2**20), "M_TRIM_THRESHOLD": (-1, 64 * 2**20)}
_PATIENT = ("belief", "planner", "map_server")  # so that they do not delay setpoints and positions
_NICENESS = 5
_WIND_DOWN_S = 8.0  # `ros2 launch` kills after ten


class _Interrupt:
    """`ros2 launch` may signal twice. Only the first signal counts, and it breaks in only during start-up."""

    def __init__(self) -> None:
        self.heard = self.started = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._hear)

    def _hear(self, *_: object) -> None:
        first = not self.heard
        self.heard = True
        if first and not self.started:
            raise KeyboardInterrupt


def main(name: str, package: str = "radiomap_ros.nodes") -> NoReturn:
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):  # before they load: the nodes share a few slow cores
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    if name in _PATIENT:
        os.nice(_NICENESS)
    faulthandler.enable()  # a crash in compiled code leaves its Python stack in the log
    for option, value in _MALLOC.values():
        ctypes.CDLL(None).mallopt(option, value)
    sys.setswitchinterval(0.001)  # so that a worker thread does not hold up the callbacks
    code = 0
    try:
        _run(name, package, _Interrupt())
    except KeyboardInterrupt:
        pass
    except (RadiomapError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        code = REFUSED
    sys.stdout.flush()
    # Without waiting for worker threads or for DDS, whose teardown beside them can hang. The journal holds everything.
    os._exit(code)


def _run(name: str, package: str, interrupt: _Interrupt) -> None:
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    avoid_shared_memory()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    module = "driver" if name in DRIVERS else name
    node = getattr(import_module(f"{package}.{module}"), f"{module.title().replace('_', '')}Node")(name)
    libc = ctypes.CDLL(None)
    node.every(_TRIM_S, lambda: libc.malloc_trim(0))  # glibc would keep each thread's peak of freed arrays
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    interrupt.started = True
    node.get_logger().info("ready")
    while not interrupt.heard:
        executor.spin_once(0.1)
    deadline_s = time.monotonic() + _WIND_DOWN_S
    while node.winding_down() and time.monotonic() < deadline_s:
        executor.spin_once(0.05)
    node.close()


if __name__ == "__main__":
    main(*reversed(sys.argv[1].rsplit(".", 1)))
