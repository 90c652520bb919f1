"""Changes to links that the node takes back by itself, unless the controller reaches it again to confirm them.

Until then they are only in the kernel, so a reboot takes them back too.
"""

from __future__ import annotations

import gc
import json
import os
import time
from contextlib import closing, suppress
from pathlib import Path

from . import routing
from .common import parse_object
from .link_changes import load_changes, undo
from .links import Step
from .netlink import Netlink
from .records import NodeError, Records, read_text, write_atomically

POLL_SECONDS = 0.2
# Making many VFs can hold the lock for minutes.
_LOCK_ATTEMPTS = 5


class Trial:
    def __init__(self, records: Records, sys_root: Path) -> None:
        self._records, self._sys_root = records, sys_root
        self._path = records.trial

    def current(self) -> str:
        """Returns the ID of the trial that is under way, or nothing."""
        return str(parse_object(read_text(self._path)).get("id", ""))

    def begin(self, trial_id: str, steps: list[Step]) -> None:
        trial = {"id": trial_id, "steps": steps, "earlier": load_changes(self._records)}
        write_atomically(self._path, json.dumps(trial))

    def end(self) -> None:
        self._path.unlink(missing_ok=True)

    def take_back(self, netlink: Netlink) -> None:
        """Undoes the trial that is under way, if any. The caller holds the lock."""
        trial = parse_object(read_text(self._path))
        if trial:
            steps, earlier = ([Step(*step) for step in trial[key]] for key in ("steps", "earlier"))
            undo(steps, earlier, self._records, netlink, self._sys_root)
            self.end()
            # A link that was down has lost its routes.
            for record in self._records.load().values():
                with suppress(OSError):
                    routing.apply(netlink, routing.difference(record, record["table"], routing.read_kernel(netlink)))

    def watch(self, trial_id: str, seconds: int) -> None:
        """Returns once the trial is confirmed, or has been taken back, `seconds` after its changes were complete."""
        self._when_unlocked(trial_id, takes_back=False)
        deadline = time.monotonic() + seconds
        while self.current() == trial_id and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        self._when_unlocked(trial_id, takes_back=True)

    def watch_in_background(self, trial_id: str, seconds: int) -> None:
        """Watches in a process that outlives this one and its connection."""
        child = os.fork()
        if child:
            os.waitpid(child, 0)
            return
        try:
            os.setsid()
            if not os.fork():
                # It must hold neither the lock nor the connection. No collected object may close what it opens later.
                gc.disable()
                os.closerange(0, os.sysconf("SC_OPEN_MAX"))
                for _stream in range(3):
                    os.open(os.devnull, os.O_RDWR)
                self.watch(trial_id, seconds)
        finally:
            os._exit(0)

    def _when_unlocked(self, trial_id: str, takes_back: bool) -> None:
        for _attempt in range(_LOCK_ATTEMPTS):
            if self.current() != trial_id:
                return
            with suppress(NodeError), self._records.locked(), closing(Netlink()) as netlink:
                if takes_back and self.current() == trial_id:
                    self.take_back(netlink)
                return
