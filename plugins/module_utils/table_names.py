"""iproute2's list of routing table names, through which upstream's daemon finds a network's table."""

from __future__ import annotations

import re
from pathlib import Path

from .records import NodeError

_FIRST_TABLE, _KERNELS_OWN = 100, (0, 253, 254, 255)
# The daemon finds a free number only below one that is listed.
_STANDARD = b"255\tlocal\n254\tmain\n253\tdefault\n0\tunspec\n"
_DECIMAL_ENTRY = re.compile(rb"\s*(\d+)\s+(\S+)")
# iproute2 reads these too. The daemon writes none, so they are always someone else's.
_HEXADECIMAL_ENTRY = re.compile(rb"\s*0x([0-9a-fA-F]+)\s+\S")


class TableNames:
    """The file is changed in place, because the daemon's pod has it bind-mounted. Other lines keep their bytes."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def find(self, name: str) -> int | None:
        number = dict(map(_entry, self._lines())).get(name.encode())
        if number in _KERNELS_OWN:
            raise NodeError(
                f"{self._path} gives the name {name} to one of the kernel's own tables. Rename the network."
            )
        return number

    def free_number(self, used: set[int]) -> int:
        taken = {*used, *map(_listed_number, self._lines() + self._drop_in_lines()), *_KERNELS_OWN}
        return next(number for number in range(_FIRST_TABLE, _FIRST_TABLE + len(taken) + 1) if number not in taken)

    def add(self, name: str, number: int) -> None:
        content = self._read()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as stream:
            stream.write(_STANDARD if content is None else b"\n" if content and not content.endswith(b"\n") else b"")
            stream.write(f"{number}\t{name}\n".encode())

    def remove(self, name: str) -> None:
        kept = [line for line in (self._read() or b"").splitlines(keepends=True) if _entry(line)[0] != name.encode()]
        with self._path.open("rb+") as stream:
            stream.writelines(kept)
            stream.truncate()

    def _lines(self) -> list[bytes]:
        return (self._read() or _STANDARD).splitlines()

    def _drop_in_lines(self) -> list[bytes]:
        """Other programs claim numbers there. The daemon reads none of their names."""
        files = (path for path in Path(f"{self._path}.d").glob("*.conf") if path.is_file())
        return [line for path in files for line in path.read_bytes().splitlines()]

    def _read(self) -> bytes | None:
        try:
            return self._path.read_bytes()
        except FileNotFoundError:
            return None


def _entry(line: bytes) -> tuple[bytes, int]:
    match = _DECIMAL_ENTRY.match(line)
    return (match[2], int(match[1])) if match else (b"", 0)


def _listed_number(line: bytes) -> int:
    match = _HEXADECIMAL_ENTRY.match(line)
    return int(match[1], 16) if match else _entry(line)[1]
