"""A ground station's MAVLink telemetry log: each packet after eight bytes of microseconds since 1970."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.log import UNKNOWN_RSSI, Hints, Log, check_size, read_bytes
from radiomap_ros.site.heights import Above, Heights

# The headers of GLOBAL_POSITION_INT (33), RADIO_STATUS (109) and RADIO (166), in MAVLink 1 and 2. Seeking them skips
# other traffic and damaged stretches alike, and the checksum rejects what only looks like one.
_HEADER = re.compile(
    rb"(?<=.{8})(?=(\xfe(?:\x1c...\x21|\x09...[\x6d\xa6])|\xfd[\x01-\x1c][\0\1]\0...[\x21\x6d\xa6]\0\0))", re.DOTALL
)


def read(path: Path, hints: Hints) -> Log:
    field = hints.columns.get("level", "rssi").lower()
    if field not in ("rssi", "remrssi"):
        raise RadiomapError(f"{path.name}: a telemetry log's level is rssi or remrssi")
    data = read_bytes(path)
    decoder = mavlink.MAVLink(None)
    damaged = 0
    levels = defaultdict(list)
    fixes = defaultdict(list)
    for number, match in enumerate(_HEADER.finditer(data), 1):
        check_size(path.name, number)
        start = match.start()
        header = match[1]
        signature = mavlink.MAVLINK_SIGNATURE_BLOCK_LEN * (header[0] == mavlink.PROTOCOL_MARKER_V2 and header[2])
        try:
            message = decoder.decode(bytearray(data[start : start + len(header) + header[1] + 2 + signature]))
        except mavlink.MAVError:
            damaged += 1
            continue
        time_s = int.from_bytes(data[start - 8 : start], "big") / 1e6
        system = str(message.get_srcSystem())
        if message.get_type() == "GLOBAL_POSITION_INT":
            fixes[system].append((time_s, message.lat / 1e7, message.lon / 1e7, message.relative_alt / 1e3))
        else:
            levels[message.get_type()].append((time_s, getattr(message, field), system))
    if not levels and not fixes:
        raise RadiomapError(f"{path.name} holds no MAVLink GLOBAL_POSITION_INT or RADIO_STATUS message")
    if len(fixes) > 1 and hints.part not in fixes:
        raise RadiomapError(f"{path.name} follows the vehicles {', '.join(fixes)}: choose one with --part")
    log = Log(path.name, pd.DataFrame(), "no RADIO_STATUS message")
    if fixes:
        rows = fixes.get(hints.part) or fixes.popitem()[1]
        log.fixes = pd.DataFrame(rows, columns=["time_s", "lat", "lon", "z"])
        log.columns["position"] = "GLOBAL_POSITION_INT"
        log.heights = Heights(above=Above.TAKE_OFF)
    if levels:  # a SiK radio repeats each RADIO_STATUS as RADIO
        kind = "RADIO_STATUS" if "RADIO_STATUS" in levels else "RADIO"
        log.rows = pd.DataFrame(levels[kind], columns=["time_s", "rss_dbm", "transmitter"])
        log.rows["rss_dbm"] = log.rows["rss_dbm"].where(log.rows["rss_dbm"] != UNKNOWN_RSSI)
        log.rows["transmitter"] = "radio " + log.rows["transmitter"]
        log.columns["level"] = f"{kind}.{field}"
        log.level_unit = "raw"
        log.unused_levels = ["remrssi" if field == "rssi" else "rssi"]
    if damaged:
        log.dropped["a damaged packet"] = damaged
    return log
