"""iproute2's list of routing table names, through which upstream's daemon finds a network's table."""

from __future__ import annotations

from pathlib import Path

from .records import NodeError, read_text

_FIRST_TABLE, _KERNELS_OWN = 100, (0, 253, 254, 255)
# The daemon finds a free number only below one that is listed.
_STANDARD = "255\tlocal\n254\tmain\n253\tdefault\n0\tunspec\n"


class TableNames:
    """The file is changed in place, because the daemon's pod has it bind-mounted."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def find(self, name: str) -> int | None:
        number = self._numbers().get(name)
        if number in _KERNELS_OWN:
            raise NodeError(
                f"{self._path} gives the name {name} to one of the kernel's own tables. Rename the network."
            )
        return number

    def free_number(self, used: set[int]) -> int:
        taken = {*used, *self._numbers().values(), *_KERNELS_OWN}
        return next(number for number in range(_FIRST_TABLE, _FIRST_TABLE + len(taken) + 1) if number not in taken)

    def add(self, name: str, number: int) -> None:
        text = read_text(self._path)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as stream:
            stream.write(_STANDARD if text is None else "\n" if text and not text.endswith("\n") else "")
            stream.write(f"{number}\t{name}\n")

    def remove(self, name: str) -> None:
        kept = [line for line in (read_text(self._path) or "").splitlines(keepends=True) if _entry(line)[0] != name]
        with self._path.open("r+") as stream:
            stream.writelines(kept)
            stream.truncate()

    def _numbers(self) -> dict[str, int]:
        return dict(map(_entry, (read_text(self._path) or _STANDARD).splitlines()))


def _entry(line: str) -> tuple[str, int]:
    words = line.split()
    return (words[1], int(words[0])) if len(words) > 1 and words[0].isdecimal() else ("", 0)
