"""Uninstalling. First a role runs as if its intent were gone, which cleans up in its own order. Then the rest goes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from .intent import Overlay
from .objects import Ref

EVERY_KIND = "all"


def without_intent(found: Overlay, kinds: Collection[str]) -> Overlay:
    """A pause holds against an uninstall too."""

    def stays(ref: Ref) -> bool:
        return ref in found.paused or not {ref.kind.name, EVERY_KIND} & set(kinds)

    return replace(
        found,
        intent={ref: obj for ref, obj in found.intent.items() if stays(ref)},
        invalid={ref: reason for ref, reason in found.invalid.items() if stays(ref)},
    )
