"""Bytes to and from an autopilot, over UDP or a serial port."""

import select
import socket
import time
from contextlib import suppress
from typing import Protocol

import serial

from radiomap_ros.errors import RadiomapError
from radiomap_ros.settings.vehicle import Address

_MOST_BYTES = 65_536
_MOST_DATAGRAMS = 500  # in one read, so that a flood does not hold up the setpoints
_WRITE_S = 0.05


class Link(Protocol):
    def read(self, timeout_s: float) -> list[tuple[bytes, object]]:
        """What has arrived, each piece with its sender. It waits for the first."""

    def answer(self, sender: object) -> None:
        """Write to this sender from now on: it is where our own vehicle was heard."""

    def write(self, data: bytes) -> None:
        """What cannot be sent at once is dropped."""

    def close(self) -> None: ...


def open_link(address: Address) -> Link:
    return SerialLink(address.place, address.number) if address.kind == "serial" else UdpLink(address)


class UdpLink:
    """The port is not shared, so two followers cannot both listen to one vehicle."""

    def __init__(self, address: Address) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._peer: tuple[str, int] | None = None
        try:
            if address.kind == "udpin":
                self._socket.bind((address.place, address.number))
            else:
                self._socket.connect((address.place, address.number))
                self._peer = self._socket.getpeername()
        except OSError as error:
            self._socket.close()
            raise RadiomapError(f"vehicle.link cannot use {address.place}:{address.number}: {error}") from None

    def read(self, timeout_s: float) -> list[tuple[bytes, object]]:
        select.select([self._socket], [], [], timeout_s)
        datagrams: list[tuple[bytes, object]] = []
        with suppress(BlockingIOError, ConnectionRefusedError):
            while len(datagrams) < _MOST_DATAGRAMS:
                datagrams.append(self._socket.recvfrom(_MOST_BYTES))
        return datagrams

    def answer(self, sender: object) -> None:
        assert isinstance(sender, tuple)
        self._peer = sender

    def write(self, data: bytes) -> None:
        if self._peer:
            with suppress(BlockingIOError, ConnectionRefusedError):
                self._socket.sendto(data, self._peer)

    def close(self) -> None:
        self._socket.close()


class SerialLink:
    """A USB port vanishes whenever the autopilot reboots, so each read opens it again if need be."""

    def __init__(self, device: str, baud: int) -> None:
        self._port = serial.Serial(baudrate=baud, timeout=0, write_timeout=_WRITE_S, exclusive=True)
        self._port.port = device

    def read(self, timeout_s: float) -> list[tuple[bytes, object]]:
        try:
            if not self._port.is_open:
                self._port.open()
            select.select([self._port], [], [], timeout_s)
            return [(self._port.read(_MOST_BYTES), None)]
        except (OSError, ValueError) as error:
            self._port.close()
            time.sleep(timeout_s)
            raise RadiomapError(f"vehicle.link cannot use {self._port.port}: {error}") from None

    def answer(self, sender: object) -> None:
        """A port has one other end."""

    def write(self, data: bytes) -> None:
        with suppress(serial.SerialException):  # the next read names the cause
            self._port.write(data)

    def close(self) -> None:
        self._port.close()
