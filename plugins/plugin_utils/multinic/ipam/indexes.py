"""Which index comes next, in upstream's order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..model.addresses import Range, RangeSet, Span


class Indexes:
    """The numbers below 2**bits, less some spans of them."""

    def __init__(self, bits: int, barred: Iterable[Span]) -> None:
        self._all = Range(0, 0, (1 << bits) - 1)
        self._barred = RangeSet(Range(0, low, high) for low, high in barred)

    def __contains__(self, index: int) -> bool:
        is_barred = self._barred.ranges and self._barred.inside(Range(0, index, index))
        return 0 <= index <= self._all.last and not is_barred

    @property
    def count(self) -> int:
        return sum(gap.size for gap in self._barred.gaps(self._all))

    def starting_at(self, start: int) -> Iterator[int]:
        """Upwards from `start`, and then from the lowest."""
        for part in (self._all._replace(first=start), self._all._replace(last=start - 1)):
            for gap in self._barred.gaps(part) if part.size > 0 else ():
                yield from range(gap.first, gap.last + 1)


def spans_of(indexes: Iterable[int]) -> list[Span]:
    """Returns the runs of consecutive indexes."""
    every = set(indexes)
    firsts = sorted(index for index in every if index - 1 not in every)
    lasts = sorted(index for index in every if index + 1 not in every)
    return list(zip(firsts, lasts, strict=True))
