"""A table's columns, turned into positions, levels, times and transmitters."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from radiomap_ros.errors import RadiomapError
from radiomap_ros.ingest.logs.frames import Frame
from radiomap_ros.ingest.logs.log import Hints, Log
from radiomap_ros.ingest.logs.names import DBM_OFFSETS, DEGREES, DEVICE_UNITS, METRES, MILLIWATTS, Column
from radiomap_ros.ingest.logs.numbers import NO_VALUE, decimal_mark, is_blank, read_numbers
from radiomap_ros.ingest.logs.sheet import Sheet, read_sheet
from radiomap_ros.ingest.logs.times import read_times
from radiomap_ros.readings import LOS_UNKNOWN
from radiomap_ros.spreadsheet import unprotected
from radiomap_ros.text import quoted

_REMARK = re.compile(r"\s*(#(?![A-Z/0]+[!?]?$)|//|(total|sum|average|mean|median|min|max)s?:?\s*$)", re.IGNORECASE)
_YES = dict.fromkeys(["1", "true", "yes", "y", "los", "clear", "wahr"], 1)
_NO = dict.fromkeys(["0", "false", "no", "n", "nlos", "obstructed", "blocked", "falsch"], 0)
_NO_IDENTITY = NO_VALUE | {"-1", "2147483647", "9223372036854775807"}  # as Android reports it
_REUSED_IDENTITIES = ("pci", "physicalcellidentity", "physicalcellid", "psc")  # unique only on one channel
_MEASURES = {"heading": "heading_deg", "rsrq": "rsrq_db", "sinr": "sinr_db"}
_LIMITS = {"lat": ("latitude", 90), "lon": ("longitude", 180)}


def read_table(source: Path | Frame, hints: Hints) -> Log:
    if isinstance(source, Frame):
        table = Table(*source.sheet(hints))
    else:
        table = Table(read_sheet(source, hints), hints)
        table.drop_remarks()
    table.read_position()
    table.read_level()
    table.read_number("z", METRES)
    table.read_time()
    if "rss_dbm" in table.log.rows:
        table.read_transmitter()
        table.read_flags()
        table.read_extras()
    return table.log


class Table:
    """Each `read_` method adds columns to `log.rows`, if the sheet has them."""

    def __init__(self, sheet: Sheet, hints: Hints) -> None:
        self.sheet = sheet
        self.hints = hints
        self.text = sheet.text
        self.log = Log(sheet.name, pd.DataFrame(index=sheet.text.index), ", ".join(map(quoted, sheet.header[:40])))
        if sheet.overlong:
            self.log.dropped["more values than columns"] = len(sheet.overlong)
        for role, name in hints.columns.items():
            if name and role not in sheet.columns:
                raise RadiomapError(f"{sheet.name} has no column {quoted(name)}; it has {self.log.contents}")
        if not len(sheet.text):
            raise RadiomapError(f"{sheet.name} has no rows under its header")

    def drop_remarks(self) -> None:
        """Comment lines and a spreadsheet's totals, unless the first column holds names, which may look like them."""
        if not any(c.place == 0 for role in ("network", "transmitter") for c in self.sheet.columns.get(role, [])):
            self.log.drop("a comment or a total", [bool(_REMARK.match(cell)) for cell in self.text[0]])
            self.text = self.text.loc[self.log.rows.index]

    def read_position(self) -> None:
        local = "x" in self.hints.columns and "lat" not in self.hints.columns
        for pair in (("x", "y"),) if local else (("lat", "lon"), ("x", "y")):
            if all(self._column(role) for role in pair):
                for role in pair:
                    self.read_number(role, DEGREES if role in _LIMITS else METRES)
                return

    def read_number(self, role: str, scales: dict[str, float]) -> None:
        if column := self._column(role):
            numbers = self._numbers(role, column) * scales.get(column.unit, 1)
            name, limit = _LIMITS.get(role, (role, np.inf))
            if 2 * (beyond := numbers.abs() > limit).sum() > numbers.count():
                raise RadiomapError(
                    f"{self.sheet.name}, line {beyond.idxmax()}: the {name} column {quoted(column.name)} holds "
                    f"{numbers[beyond].iloc[0]:.10g}, but a {name} lies within ±{limit}°. If the header is out of step "
                    f"with the values, name the right columns with --column {role}=NAME"
                )
            self.log.rows[role] = numbers

    def read_level(self) -> None:
        if column := self._column("level"):
            levels = self._numbers("level", column)
            self.log.device_units = column.unit in DEVICE_UNITS
            if column.unit in MILLIWATTS:
                levels = 10 * np.log10(levels.where(levels > 0) * MILLIWATTS[column.unit])
            self.log.rows["rss_dbm"] = levels + DBM_OFFSETS.get(column.unit, 0)

    def read_time(self) -> None:
        time = self._column("time", tie=True)
        date = self._column("date", tie=True)
        if column := time or date:
            text = self.text[column.place]
            self.log.columns["time"] = column.name
            if time and date and text.str.match(r" ?\d\d?:").any():
                text = self.text[date.place].str.removesuffix(" 00:00:00") + " " + text
                self.log.columns["time"] = f"{date.name} + {time.name}"
            self.log.rows["time_s"], remark = read_times(text, column.unit, self.hints.time_format)
            if not self.log.rows["time_s"].count():
                remark = f"times such as {quoted(text.iloc[0])} were not understood; --time-format reads them"
            self.log.notes += [remark] if remark else []

    def read_transmitter(self) -> None:
        """The identity that most readings have, made unique by its mast or channel, after its network's name."""
        heard = self.log.rows["rss_dbm"].notna()
        candidates = {column: self._names(column) for column in self.sheet.columns.get("transmitter", [])}
        filled = {column: (names[heard] != "").sum() for column, names in candidates.items()}
        best = next((column for column in filled if filled[column] > 0.98 * max(filled.values())), None)
        used = [best] if best else []
        names = candidates[best] if best else pd.Series("", self.text.index, object)
        if "transmitter" not in self.hints.columns:
            if best and (scope := self._column("channel" if best.key in _REUSED_IDENTITIES else "mast", tie=True)):
                names = (self._names(scope) + "/" + names).str.removeprefix("/").where(names != "", "")
                used.insert(0, scope)
            if network := self._column("network", tie=True):
                label = self._names(network)
                if best:  # one access point has one name, even if it sometimes hides it
                    label = label.where(label != "").groupby(names).transform("first").fillna("")
                names = (label + " (" + names + ")").where((label != "") & (names != ""), label + names)
                used.insert(0, network)
        if used:
            self.log.rows["transmitter"] = names.astype(object)
            self.log.columns["transmitter"] = " + ".join(column.name for column in used)

    def read_flags(self) -> None:
        for role, unknown in (("los", LOS_UNKNOWN), ("censored", 0)):
            if column := self._column(role):
                self.log.rows[role] = self._names(column).str.lower().map(_YES | _NO).fillna(unknown).astype(int)
                self.log.columns[role] = column.name

    def read_extras(self) -> None:
        """They are stored with each reading. A value that cannot be read is unknown, and costs no reading."""
        if column := self._column("device", tie=True):
            self.log.rows["device"] = self._names(column)
            self.log.columns["device"] = column.name
        for role, name in _MEASURES.items():
            if column := self._column(role, tie=True):
                scale = DEGREES.get(column.unit, 1) if role == "heading" else 1
                self.log.rows[name] = read_numbers(self.text[column.place]) * scale
                self.log.columns[role] = column.name

    def _column(self, role: str, tie: bool = False) -> Column | None:
        """The role's best column with any value. Unless `tie`, two equally good ones must agree."""
        best = None
        for column in self.sheet.columns.get(role, []):
            text = self.text[column.place]
            if best and (tie or column.rank > best.rank):
                break
            if all(value.strip().lower() in NO_VALUE for value in text):
                continue
            if best and not text.equals(self.text[best.place]):
                raise RadiomapError(
                    f"{self._where(best)} and {quoted(column.name)} could both be the {role}: "
                    f"choose one with --column {role}=NAME"
                )
            best = best or column
        return best

    def _numbers(self, role: str, column: Column) -> pd.Series:
        text = self.text[column.place]
        mark = ""
        if role in ("x", "y", "z"):
            mark = self.hints.decimal or decimal_mark(text, self.sheet.separator, self._where(column))
        numbers = read_numbers(text, mark, angle=role in _LIMITS)
        unread = text[numbers.isna()]
        unread = unread[~is_blank(unread)]
        if unread.nunique() > max(numbers.count(), 3) or not numbers.count():
            raise RadiomapError(
                f"{self._where(column)} holds {quoted(unread.iloc[0])} on line {unread.index[0]}, which is not a "
                f"number: name the right column with --column {role}=NAME"
            )
        self.log.columns[role] = column.name
        return numbers

    def _names(self, column: Column) -> pd.Series:
        def name(value: str) -> str:
            plain = re.sub(r"^(-?\d+)[.,]0+$", r"\1", unprotected(normalize("NFC", value).replace("\xa0", " ").strip()))
            if re.fullmatch(r"([0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}", plain):
                return plain.lower()
            return "" if plain.lower() in _NO_IDENTITY else plain[:200]

        text = self.text[column.place]
        return text.map({value: name(value) for value in text.unique()}).astype(object)

    def _where(self, column: Column) -> str:
        return f"{self.sheet.name}: the column {quoted(column.name)}"
