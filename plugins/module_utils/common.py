"""Small helpers that node code and planners share."""

from __future__ import annotations

import json
import re
from typing import Any

_EMPTY: tuple[Any, ...] = (None, "", [], {})


def natural_key(name: str) -> list[Any]:
    """A sort key that puts mlx5_10 after mlx5_2."""
    return [int(part) if position % 2 else part for position, part in enumerate(re.split(r"([0-9]+)", name))]


def plural(count: int, one: str, many: str = "") -> str:
    """Returns "1 node" or "2 nodes". Give `many` where an s is not enough, as in "pod uses" and "pods use"."""
    return f"{count} {one if count == 1 else many or one + 's'}"


def drop_empty(facts: dict[str, Any]) -> dict[str, Any]:
    """Without the entries that have no value. Zero and false are values."""
    return {name: value for name, value in facts.items() if value or value not in _EMPTY}


def parse_object(text: str | None) -> dict[str, Any]:
    try:
        value = json.loads(text or "")
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
