"""Which reader a file needs; or the name of its format, if that is one that is not read."""

import re
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pandas as pd

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.frames import Frame
from radiomap_ros.ingest.logs.log import Hints, Log
from radiomap_ros.ingest.logs.table import read_table
from radiomap_ros.ingest.logs.times import Clock
from radiomap_ros.readings import is_dated
from radiomap_ros.store.journal import DAMAGED, Journal
from radiomap_ros.store.run_folder import JOURNAL

Source = Path | Frame
_HEAD_BYTES = 2048
# The module whose `read` takes it, by its suffixes and by how it starts. Each loads its library only when needed.
_READERS = (
    ("bag", ".mcap .db3", rb"\x89MCAP"),
    ("tlog", ".tlog", None),
    ("dataflash", "", rb"\xa3\x95\x80|(.*\n){0,20}FMT, ?128,"),
    ("ulog", "", rb"ULog\x01\x125"),
    ("gpx", ".gpx", rb"[^,]{0,4}<(.|\n)*<gpx\s"),
)
_AS_CSV = "export it as CSV"
_NOT_READ = (  # its name, what to do, its suffixes, and how it starts
    ("an OpenDocument or Numbers spreadsheet", "save it as .xlsx or .csv", ".ods .numbers", None),
    ("a ROS 1 bag", "convert it with rosbags-convert", "", rb"#ROSBAG V"),
    ("a packet capture", _AS_CSV, "", rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\x4d\x3c\xb2\xa1|\n\r\r\n.\0\0\0"),
    ("a Kismet log", "convert it with kismetdb_to_wiglecsv", ".kismet", None),
    ("an SQLite database", _AS_CSV, "", rb"SQLite format 3"),
    ("a Parquet table", "read it with pandas, and call map_readings", "", rb"PAR1"),
    ("a MATLAB, HDF5 or NumPy file", _AS_CSV, ".npz", rb"MATLAB \d|\x89HDF|\x93NUMPY"),
    ("a Python pickle", _AS_CSV, ".pkl .pickle", None),
    ("a compressed archive", "unpack it", ".zip", rb"\x1f\x8b|7z\xbc\xaf|Rar!|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"),
    ("a PDF file or a picture", "give the log itself", "", rb"%PDF|\x89PNG|\xff\xd8\xff|II\*\0"),
    ("a Betaflight or INAV blackbox log", "convert it with blackbox_decode", "", rb"H Product:Blackbox"),
    ("a Nemo, TEMS, SwissQual or Qualcomm trace", _AS_CSV, ".nmf .trp .sqz .qmdl .dlf", None),
    ("a Garmin FIT file", "convert it to GPX", ".fit", None),
    ("an NMEA or u-blox stream", "convert it to GPX", ".ubx", rb"\$G[A-Z]{4},"),
    ("a KML or KMZ file", "convert it to CSV or GPX", ".kml .kmz", None),
    ("a JSON or GeoJSON file", _AS_CSV, "", rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*\""),
    ("an XML file or a web page", _AS_CSV, "", rb"(\xef\xbb\xbf)?\s*<(\?xml|!DOCTYPE|html)"),
    ("a DJI flight record as the app stores it", "convert it to CSV, as AirData does", "", rb"(?s:....\0{4}..[\1- ])"),
    ("a DJI aircraft's DAT log", "convert it to CSV, as DatCon does", "", rb"(?s:.{16})BUILD"),
)


def opened(source: Source, hints: Hints, levels: bool = True) -> Log:
    """Without `levels`, only the times and positions are wanted."""
    if isinstance(source, Frame):
        return read_table(source, hints, levels)
    if (source / JOURNAL).is_file() or source.suffix.lower() == ".db":
        return _read_journal(source / JOURNAL if source.is_dir() else source)
    if module := "bag" if source.is_dir() else _reader_of(source):
        log: Log = import_module(f"{__package__}.{module}").read(source, hints)
        return _clocked(log)
    return read_table(source, hints, levels)


def _reader_of(path: Path) -> str:
    """Empty for a table."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)

    def is_one(suffixes: str, start: bytes | None) -> bool:
        return path.suffix.lower() in suffixes.split() or bool(start and re.match(start, head))

    for module, suffixes, start in _READERS:
        if is_one(suffixes, start):
            return module
    for name, advice, suffixes, start in _NOT_READ:
        if is_one(suffixes, start):
            raise RadiomapError(f"{path.name} is {name}, which radiomap does not read: {advice}")
    return ""


def _read_journal(path: Path) -> Log:
    with closing(Journal(path)) as journal:
        rows = pd.DataFrame(journal.readings().columns())
        log = Log(f"{path.resolve().parent.name}/{path.name}", rows, columns={"readings": "journal"})
        log.site = journal.site
        log.home_m = journal.home_m
        log.heights = journal.heights
        if journal.damaged:
            log.notes.append(DAMAGED)
        return _clocked(log)


def _clocked(log: Log) -> Log:
    rows = log.rows if log.fixes is None else log.fixes
    log.clock = Clock.DATED if is_dated(rows.get("time_s", [])) else Clock.COUNTER
    return log
