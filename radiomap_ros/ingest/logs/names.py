"""What a column's name says: its role and its unit."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

# Each role's names, best first, without case, spaces, punctuation or unit.
_ROLES = {
    "lat": "latitude lat currentlatitude gpslatitude gpslat gnsslatitude positionlatitude latitud breitengrad breite",
    "lon": "longitude lon lng long currentlongitude gpslongitude gpslon gpslng gpslong gnsslongitude positionlongitude "
    "longitud längengrad länge",
    "x": "x east easting posx positionx xpos localx",
    "y": "y north northing posy positiony ypos localy",
    "z": "z relativealt relativealtitude relalt agl altitudeagl heightagl altitude alt height gpsaltitude gpsalt up "
    "posz positionz elevation ele höhe",
    "level": "rss rsrp ssrsrp ltersrp nrrsrp servingrsrp level signal signalstrength signallevel rssi rscp rxlev "
    "rxlevel rxpower receivedpower receivedsignalstrength power pwr dbm pegel",
    "time": "time timestamp datetime devicetime localtime firstseen gpstime utc utctime timeutc unixtime epoch stamp "
    "measuredat t zeit uhrzeit",
    "date": "date datum",
    "transmitter": "transmitter transmitterid tx txid bssid mac macaddress gwaddr gatewayid gateway gtwid eci nci cgi "
    "cellid cid ci cellidentification cellidentity pci physicalcellidentity physicalcellid psc",
    "network": "ssid essid",
    "mast": "node enb enodeb enbid",
    "channel": "earfcn narfcn nrarfcn xarfcn uarfcn arfcn",
    "los": "los lineofsight islos",
    "censored": "censored belowsensitivity",
    "device": "device deviceid",
    "heading": "heading compassheading",
    "rsrq": "rsrq ssrsrq ltersrq nrrsrq",
    "sinr": "sinr sssinr nrsinr rssnr snr",
}
ROLES = {role: names.split() for role, names in _ROLES.items()}
_MEANINGS = {name: (role, rank) for role, names in ROLES.items() for rank, name in enumerate(names)}
METRES = {"m": 1, "meters": 1, "metres": 1, "km": 1e3, "cm": 1e-2, "mm": 1e-3, "ft": 0.3048, "feet": 0.3048}
DEGREES = {"deg": 1, "degree": 1, "degrees": 1, "dd": 1, "rad": 57.29577951308232, "e7": 1e-7, "dege7": 1e-7}
SECONDS = {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "usec": 1e-6, "ns": 1e-9, "min": 60}
MILLIWATTS = {"w": 1e3, "mw": 1, "uw": 1e-3, "nw": 1e-6, "pw": 1e-9}
DBM_OFFSETS = {"dbm": 0, "db": 0, "dbfs": 0, "dbw": 30}
DEVICE_UNITS = ("percent", "asu", "raw", "bars")
UNITS = {*METRES, *DEGREES, *SECONDS, *MILLIWATTS, *DBM_OFFSETS, *DEVICE_UNITS}
_FILLERS = {"in", "wgs84", "msl", "amsl"}


class Column(NamedTuple):
    place: int
    name: str  # as the file spells it
    key: str
    unit: str
    rank: float  # the lowest is the role's best column


def words_of(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text).casefold().replace("μ", "u").replace("%", " percent ")
    return re.findall(r"[^\W_]+", plain)


def find_columns(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, list[Column]]:
    """The candidates for each role, best first. `chosen` names a role's column outright."""
    found: dict[str, list[Column]] = {}
    wanted = {tuple(words_of(name)): role for role, name in chosen.items() if name}
    for place, name in enumerate(header):
        key, unit, words = _parse(name[:200])
        role, rank = _MEANINGS.get(key, ("", 0))
        if words in wanted:
            role = wanted[words]
        elif role in chosen:
            continue
        if role:
            serving = not {"pcell", "serving"}.isdisjoint(words)
            found.setdefault(role, []).append(Column(place, name.strip(), key, unit, rank - serving / 2))
    return {role: sorted(columns, key=lambda column: column.rank) for role, columns in found.items()}


@lru_cache(4096)
def _parse(name: str) -> tuple[str, str, tuple[str, ...]]:
    """The name without its unit or what stands in brackets; the unit; and all its words."""
    words = words_of(name)
    stem = words_of(re.split(r"[(\[（]", name)[0])
    unit = next((word for word in words[:0:-1] if word in UNITS), "")
    key = "".join(stem[:1] + [word for word in stem[1:] if word not in UNITS and word not in _FILLERS])
    if key not in _MEANINGS:  # the unit may be run on, as in AltitudeMeters
        runs_on = (unit for unit in sorted(UNITS) if len(unit) > 1 and key.endswith(unit))
        stems = ((key.removesuffix(unit), unit) for unit in runs_on)
        key, unit = next((pair for pair in stems if len(pair[0]) > 2 and pair[0] in _MEANINGS), (key, unit))
    return key, unit, tuple(words)
