"""Durations as Go reads and writes them."""

from __future__ import annotations

import re

from ..engine.findings import Refusal

SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": SECOND, "m": 60 * SECOND}
_UNITS["h"] = 60 * _UNITS["m"]
_PART = rf"(?=\.?[0-9])([0-9]{{0,19}})(?:\.([0-9]{{0,19}}))?({'|'.join(_UNITS)})"


def parse_duration(text: str, path: str) -> int:
    """In nanoseconds."""
    total = sum(
        int(whole + fraction) * _UNITS[unit] // 10 ** len(fraction) for whole, fraction, unit in re.findall(_PART, text)
    )
    if not re.fullmatch(rf"\+?(0|({_PART})+)", text) or total >= 2**63:
        raise Refusal(f"{path} is {text[:80]!r}. Write a duration with its unit, such as 10s or 1m30s.")
    return int(total)


def format_duration(nanoseconds: int) -> str:
    if 0 < nanoseconds < SECOND:
        unit = next(unit for unit in ("ms", "µs", "ns") if nanoseconds >= _UNITS[unit])
        return _decimal(nanoseconds, unit)
    minutes, rest = divmod(nanoseconds, _UNITS["m"])
    hours = f"{minutes // 60}h" if minutes >= 60 else ""
    return hours + (f"{minutes % 60}m" if minutes else "") + _decimal(rest, "s")


def _decimal(nanoseconds: int, unit: str) -> str:
    whole, rest = divmod(nanoseconds, _UNITS[unit])
    return f"{whole}.{str(_UNITS[unit] + rest)[1:]}".rstrip("0").rstrip(".") + unit
