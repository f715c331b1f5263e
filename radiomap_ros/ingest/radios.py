"""Scans of Linux radios: Wi-Fi through `iw`, and cellular modems through ModemManager's `mmcli`."""

import json
import os
import re
import subprocess
import time
from typing import NamedTuple

from radiomap_ros.errors import RadiomapError
from radiomap_ros.readings import LEVEL_LIMIT_DB, NO_SERVICE_DBM
from radiomap_ros.settings.radio import RadioSettings
from radiomap_ros.store.parsing import parsing

_TIMEOUT_S = 30
_MISSES = 2  # scans in a row before an access point counts as below sensitivity: one may just lose its beacon
_MOST_KNOWN = 256
_JUST_SEEN_S = 0.1
_MODEM_HINTS = {  # by a word of mmcli's complaint
    "authoriz": "grant polkit's org.freedesktop.ModemManager1.Device.Control to this user; a login over ssh lacks it",
    "supported": "cell information needs ModemManager 1.20 for an MBIM modem, and 1.22 for a QMI one",
}
# For each cell type: the fields that name a cell, which neighbours report too, and the field of its level.
_CELL_FIELDS = {
    "lte": (("earfcn", "physical ci"), "rsrp"),
    "5gnr": (("nrarfcn", "physical ci"), "rsrp"),
    "umts": (("uarfcn", "psc"), "rscp"),
}


class Level(NamedTuple):
    transmitter: str
    rss_dbm: float
    age_s: float = 0.0  # when the scan returned
    censored: bool = False


class Wifi:
    """An access point is named by its BSSID."""

    def __init__(self, settings: RadioSettings) -> None:
        self._settings = settings
        self._misses: dict[str, int] = {}
        self._empty_scans = 0  # in a row
        self._tells_ages = False  # the Raspberry Pi's brcmfmac calls every result just seen when the scan ends

    def scan(self) -> list[Level]:
        channels = ["freq", *map(str, self._settings.frequencies_mhz)] if self._settings.frequencies_mhz else []
        began_s = time.monotonic()
        text = _output("iw", "dev", self._settings.interface, "scan", *channels)
        return self.levels(text, time.monotonic() - began_s)

    def levels(self, text: str, lasted_s: float) -> list[Level]:
        """`iw` also lists what the kernel remembers of earlier scans. Those entries are no readings."""
        if re.search(r"^scan aborted!", text, re.MULTILINE):
            raise RadiomapError("the Wi-Fi scan was aborted: is another program scanning or connecting?")
        heard = []
        for block in re.split(r"^(?=BSS )", text, flags=re.MULTILINE):
            bssid = re.match(r"BSS ((?:[0-9a-f]{2}:){5}[0-9a-f]{2})", block)
            signal = re.search(r"^\tsignal: (-?\d{1,3}\.\d+) dBm$", block, re.MULTILINE)
            seen = re.search(r"^\tlast seen: (\d{1,10}) ms ago$", block, re.MULTILINE)
            age_s = int(seen[1]) / 1000 if seen else lasted_s / 2
            if bssid and signal and age_s <= lasted_s and self._wanted(block):
                heard.append(Level(bssid[1], float(signal[1]), age_s))
        self._tells_ages |= any(level.age_s > _JUST_SEEN_S for level in heard)
        if not self._tells_ages:
            heard = [level._replace(age_s=lasted_s / 2) for level in heard]
        self._misses = {name: misses + 1 for name, misses in self._misses.items()}
        for level in heard:
            if level.transmitter in self._misses or len(self._misses) < _MOST_KNOWN:
                self._misses[level.transmitter] = 0
        silent = [name for name, misses in self._misses.items() if misses >= _MISSES]
        self._empty_scans = 0 if heard else self._empty_scans + 1
        if self._empty_scans >= _MISSES:
            silent = [""]  # no service: any access point, heard yet or not
        return heard + [Level(name, self._settings.sensitivity_dbm, lasted_s / 2, True) for name in silent]

    def _wanted(self, block: str) -> bool:
        names = re.findall(r"^\tSSID: (.*)$", block, re.MULTILINE)
        raw = (re.sub(rb"\\x([0-9a-f]{2})", lambda m: bytes([int(m[1], 16)]), name.encode()) for name in names)
        return not self._settings.ssid or self._settings.ssid.encode() in raw


class Modem:
    """A cell that a scan omits needs no reading, since the belief bounds it by those that are listed."""

    def __init__(self, settings: RadioSettings) -> None:
        self._settings = settings

    def scan(self) -> list[Level]:
        try:
            text = _output("mmcli", f"--modem={self._settings.modem}", "--get-cell-info", "--output-json")
        except RadiomapError as error:
            hints = [hint for word, hint in _MODEM_HINTS.items() if word in str(error).lower()]
            raise RadiomapError("; ".join([str(error), *hints])) from None
        return self.levels(text)

    @staticmethod
    def levels(text: str) -> list[Level]:
        """MBIM gives no channel for a 5G neighbour, which is taken to share that of the serving 5G cell."""
        with parsing("mmcli's output is not a list of cells"):
            listed = json.loads(text)["modem"]["generic"]["cell-info"]
            cells = [dict(item.split(": ", 1) for item in cell.split(", ")) for cell in listed]
            serving = (cell["nrarfcn"] for cell in cells if cell.get("serving") == "yes" and "nrarfcn" in cell)
            assumed = {"nrarfcn": next(serving, "unknown")}
            levels = []
            for fields in (assumed | cell for cell in cells):
                names, level = _CELL_FIELDS.get(fields["cell type"], ((), ""))
                if not {*names, level} <= fields.keys():
                    continue
                rss_dbm = float(fields[level])
                if -LEVEL_LIMIT_DB < rss_dbm < 0:  # some modems say 0 for unknown
                    levels.append(Level("-".join(fields[key] for key in ("cell type", *names)), rss_dbm))
        return levels if cells else [Level("", NO_SERVICE_DBM, censored=True)]


def _output(*command: str) -> str:
    environment = os.environ | {"LC_ALL": "C"}  # mmcli prints numbers in the user's locale
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_TIMEOUT_S, env=environment)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RadiomapError(f"cannot run {command[0]}: {error}") from None
    if done.returncode:
        raise RadiomapError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout
