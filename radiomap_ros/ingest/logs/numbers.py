"""Numbers as people and spreadsheets write them."""

import re
import unicodedata

import numpy as np
import pandas as pd

from radiomap_ros.errors import RadiomapError
from radiomap_ros.text import quoted

NO_VALUE = frozenset({"", "-", "--", "---", "?", "n/a", "na", "#n/a", "nan", "null", "none", "nil", "unknown"})
_MINUS = str.maketrans("−–—‐‑", "-----")
_UNIT = re.compile(r" ?(dbm|db|m|deg|°)$")
_NEGATED = re.compile(r"\((.*)\)|(.*)-")
_ANGLE = re.compile(
    r"([-nsew]?) ?([\d.]+)(?:[°: ] ?(?:([\d.]+)(?:['′’: ] ?(?:([\d.]+)(?:\"|′′|''|”)?)?)?)?)? ?([nsew]?)"
)
_GROUPED = {mark: re.compile(rf"-?[1-9]\d{{0,2}}([{group} '’]\d{{3}})+([{mark}]\d*)?") for mark, group in (".,", ",.")}


def read_numbers(text: pd.Series, decimal: str = "", angle: bool = False) -> pd.Series:
    """NaN where there is no number. Digits may be grouped in thousands only if the `decimal` mark is known."""
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    odd = numbers.isna() | (text.str.contains(".", regex=False) if decimal == "," else False)
    numbers[odd] = text[odd].map({value: _number(value, decimal, angle) for value in text[odd].unique()}).astype(float)
    return numbers.where(np.isfinite(numbers))


def decimal_mark(text: pd.Series, separator: str, where: str) -> str:
    """The decimal mark of a column whose values may run into thousands."""
    with_comma = [value for value in map(str.strip, text) if "," in value and value[-1].isdigit()]
    if not with_comma:
        return "."
    if any("." in value or value.count(",") > 1 for value in with_comma if _GROUPED["."].fullmatch(value)):
        return "."
    if separator == ";" or not all(map(_GROUPED["."].fullmatch, with_comma)):
        return ","
    raise RadiomapError(
        f"{where} holds {quoted(with_comma[0])}, where the comma may mark decimals or thousands: "
        "give --decimal , or --decimal ."
    )


def is_blank(text: pd.Series) -> pd.Series:
    return text.isin([value for value in text.unique() if value.strip().lower() in NO_VALUE])


def _number(value: str, decimal: str, angle: bool) -> float:
    if len(value) > 60:
        return np.nan
    text = _UNIT.sub("", unicodedata.normalize("NFKC", value).translate(_MINUS).lower().strip().lstrip("'"))
    if negated := _NEGATED.fullmatch(text):
        text = "-" + (negated[1] or negated[2] or "")
    if decimal and _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^-\d{decimal}]", "", text)
    text = text.replace(",", ".")
    try:
        if angle and (parts := _ANGLE.fullmatch(text)):
            before, degrees, minutes, seconds, after = parts.groups("0")
            sign = -1 if {before, after} & {"-", "s", "w"} else 1
            return sign * (float(degrees) + float(minutes) / 60 + float(seconds) / 3600)
        return np.nan if "_" in text else float(text)
    except ValueError:
        return np.nan
