"""Where the steps of one run hand each other their results, which are too large to pass through Jinja."""

from __future__ import annotations

import fcntl
import pickle
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from ....module_utils.contract import digest
from ..findings import RunError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Key(Generic[Value]):
    """Names a value of a run's state, and gives its type."""

    name: str

    def of(self, subject: str) -> Key[Value]:
        """Returns the key of one host's or one network's value."""
        return Key(f"{self.name} {subject}")


class Workspace:
    """A private directory inside Ansible's local temporary one, which Ansible removes when the playbook ends."""

    def __init__(self, root: Path, run: str) -> None:
        self.run = run
        self._directory = root / run
        if not re.fullmatch(r"run-[0-9a-f]+", run) or not self._directory.is_dir():
            raise RunError(f"There is no run {run!r}. Pass the `run` that the first step returned in this playbook.")

    @classmethod
    def create(cls, root: Path) -> Workspace:
        run = f"run-{secrets.token_hex(6)}"
        (root / run).mkdir(mode=0o700)
        return cls(root, run)

    @contextmanager
    def nested(self) -> Iterator[Workspace]:
        """Yields the workspace of a run within this one."""
        inner = Workspace.create(self._directory)
        try:
            yield inner
        finally:
            shutil.rmtree(inner._directory)

    def put(self, key: Key[Value], value: Value) -> None:
        self._store(self._path(key), value)

    def add(self, key: Key[Value], value: Value) -> None:
        """Adds one more value under the key. Each has its own file, because Ansible's workers run side by side."""
        self._path(key).mkdir(exist_ok=True)
        self._store(self._path(key) / f"{time.time_ns()}-{secrets.token_hex(4)}", value)

    def added(self, key: Key[Value], skip: int = 0) -> list[Value]:
        return [_load(path) for path in sorted(self._path(key).glob("*"))[skip:]]

    def count(self, key: Key[Value]) -> int:
        return len(list(self._path(key).glob("*")))

    def clear(self, key: Key[Value]) -> None:
        for path in self._path(key).glob("*"):
            path.unlink()

    def get(self, key: Key[Value]) -> Value | None:
        try:
            value: Value = _load(self._path(key))
        except FileNotFoundError:
            return None
        return value

    def shared(self, key: Key[Value], make: Callable[[], Value]) -> Value:
        """Returns the key's value. The first worker to ask makes it, and the others wait for that."""
        with self._path(key).with_suffix(".lock").open("w") as lock:
            # Lustre and NFS may have no locks. Several workers then make it.
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            if (value := self.get(key)) is None:
                self.put(key, value := make())
        return value

    def require(self, key: Key[Value]) -> Value:
        value = self.get(key)
        if value is None:
            raise RunError(f"This run has no {key.name} yet. Keep the steps in the order that the role has them.")
        return value

    def _path(self, key: Key[Value]) -> Path:
        return self._directory / digest(key.name)

    def _store(self, path: Path, value: object) -> None:
        partial = self._directory / f"{path.name}.{secrets.token_hex(4)}"
        with partial.open("wb") as stream:
            pickle.dump(value, stream)
        partial.replace(path)


def _load(path: Path) -> Any:
    with path.open("rb") as stream:
        return pickle.load(stream)
