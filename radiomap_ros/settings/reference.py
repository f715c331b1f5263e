"""Prints docs/settings.md."""

import json
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from radiomap_ros.settings.settings import Settings
from radiomap_ros.settings.usage import USED

_INTRODUCTION = """# Settings

One set of keys serves the CLI (`--set planner.horizon=6`), the launch files (`planner.horizon:=6`) and ROS parameter
files such as [config/onboard.yaml](../config/onboard.yaml). Give every node the same values. An unknown key or a bad
value stops start-up by name. `make docs` writes this page from `radiomap_ros/settings/`.

A command also refuses a setting that it has no use for, or that its protocol has none for.

| command | takes these sections and keys |
|---|---|"""
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def page() -> str:
    lines = [_INTRODUCTION]
    lines += [f"| `{command}` | {', '.join(f'`{key}`' for key in keys)} |" for command, keys in USED.items()]
    defaults = Settings().dotted()
    for section, values in Settings():
        lines += ["", f"## {section}", "", "| key | default | allowed | meaning |", "|---|---|---|---|"]
        for name, field in type(values).model_fields.items():
            key = f"{section}.{name}"
            meaning = " ".join((field.description or "").split())
            lines.append(f"| `{key}` | `{json.dumps(defaults[key])}` | {_allowed(field)} | {meaning} |")
    return "\n".join(lines)


def _allowed(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(field.annotation))
    rules = [(sign, getattr(rule, name, None)) for rule in field.metadata for name, sign in _BOUNDS.items()]
    return ", ".join(f"{sign} {bound:,}" for sign, bound in rules if bound is not None)


if __name__ == "__main__":
    print(page())
