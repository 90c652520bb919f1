"""What lets a node put its networks back by itself: the boot unit, and our files for its network manager."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import NamedTuple

from . import boot_unit, link_events, managers, routing, systemd
from .boot_unit import SOCKET_UNIT, UNIT
from .contract import Order
from .records import Records, read_text, write_atomically


class FromPod(NamedTuple):
    """What a pod has found out about its node."""

    python: list[str]
    has_systemd: bool


class Changes(NamedTuple):
    is_wanted: bool
    # The text of each file, or None for one to delete.
    program: dict[Path, str | None]
    units: dict[Path, str | None]
    for_managers: dict[Path, str | None]
    is_link_wrong: bool
    is_stopped: bool

    def summary(self) -> list[str]:
        is_due = self.program or self.units or self.is_link_wrong
        return [
            *([f"{'install' if self.is_wanted else 'remove'} {UNIT}"] if is_due else ()),
            *([f"start {SOCKET_UNIT}"] if self.is_stopped and not is_due else ()),
            *(f"{'delete' if text is None else 'write'} {path}" for path, text in self.for_managers.items()),
        ]

    def drift(self) -> list[str]:
        is_due = self.program or self.units or self.is_link_wrong or self.is_stopped
        return [*([UNIT] if is_due else ()), *map(str, self.for_managers)]

    def texts(self) -> list[tuple[str, str, str]]:
        """Returns each configuration file's path, with its text before and after."""
        files = {**self.units, **self.for_managers}
        return [(str(path), read_text(path) or "", text or "") for path, text in files.items()]


class Persistence:
    def __init__(self, conf_dir: Path, unit_dir: Path | None, pod: FromPod | None = None) -> None:
        self._conf_dir, self._unit_dir = conf_dir, unit_dir
        self._command = managers.restore_command(pod.python if pod else [sys.executable], conf_dir)
        self._has_systemd = pod.has_systemd if pod else bool(unit_dir and systemd.SOCKET.exists())
        # A pod sees nothing of the managers. The unit, on the node, writes their files for it.
        self._managers = None if pod else managers.Managers(self._command, Records(conf_dir))
        self._applied: list[Changes] = []

    @property
    def restores_at_boot(self) -> bool:
        return bool(self._unit_dir or self._has_systemd)

    def difference(self, records: dict[str, Order], kernel: routing.Kernel) -> Changes:
        for_managers = self._managers.difference(records, kernel) if self._managers else {}
        can_run = self.restores_at_boot or bool(self._managers and self._managers.are_possible())
        is_wanted = can_run and bool(managers.devices(records))
        units = boot_unit.unit_files(self._unit_dir, self._conf_dir, self._command) if self._unit_dir else {}
        link = boot_unit.wants_link(self._unit_dir) if self._unit_dir else None
        return Changes(
            is_wanted,
            program=_differing(boot_unit.program_files(self._conf_dir), is_wanted) if can_run else {},
            units=_differing(units, is_wanted),
            for_managers=for_managers,
            is_link_wrong=bool(link and (not link.exists() if is_wanted else link.is_symlink())),
            is_stopped=is_wanted and self._has_systemd and not link_events.is_listening(),
        )

    def apply(self, changes: Changes) -> None:
        """Change the files. `activate` puts them in force."""
        self._applied.append(changes)
        if changes.is_wanted:
            self._install(changes)
        if self._managers:
            self._managers.apply(changes.for_managers)
        if not (changes.is_wanted or self._needs_the_unit_to_clean()):
            self._remove(changes)

    def activate(self) -> None:
        """Tell the managers and systemd. The records must be unlocked, because the unit reads them."""
        if self._managers:
            self._managers.reload()
        applied, self._applied = self._applied, []
        if not (applied and self._has_systemd):
            return
        if applied[-1].is_wanted:
            boot_unit.start(are_units_new=any(changes.units for changes in applied))
        elif any(changes.units or changes.program for changes in applied):
            try:
                if self._needs_the_unit_to_clean() and applied[-1].units and applied[-1].program:
                    boot_unit.start(are_units_new=False)
            finally:
                self._remove(applied[-1])
                boot_unit.stop()

    def _needs_the_unit_to_clean(self) -> bool:
        return self._has_systemd and not self._managers

    def _install(self, changes: Changes) -> None:
        for path, text in {**changes.program, **changes.units}.items():
            write_atomically(path, text or "")
        if self._unit_dir and changes.is_link_wrong:
            link = boot_unit.wants_link(self._unit_dir)
            link.parent.mkdir(mode=0o755, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(self._unit_dir / UNIT)

    def _remove(self, changes: Changes) -> None:
        if self._unit_dir and changes.is_link_wrong:
            boot_unit.wants_link(self._unit_dir).unlink(missing_ok=True)
        for path in changes.units:
            path.unlink(missing_ok=True)
        if changes.program and (self._conf_dir / managers.PROGRAM).exists():
            import shutil  # Most visits do without it.

            shutil.rmtree(self._conf_dir / managers.PROGRAM)


def _differing(files: dict[Path, str], is_wanted: bool) -> dict[Path, str | None]:
    wanted = {path: text if is_wanted else None for path, text in files.items()}
    return {path: text for path, text in wanted.items() if read_text(path) != text}
