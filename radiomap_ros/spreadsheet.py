"""Users' text in the CSV files that we write stays text: a spreadsheet must not run it as a formula."""

import re

_FORMULA = re.compile(r"'*\s*[-=+@]")
_NUMBER = re.compile(r"\s*[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?\s*")


def protected(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unprotected(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text
