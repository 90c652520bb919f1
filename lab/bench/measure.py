"""Time one whole command against the API server, and judge figures against their targets."""

from __future__ import annotations

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lab.apiserver import ApiServer
from lab.paths import LabError

SAMPLE_EVERY = 0.1
LONGEST_RUN = 1800


@dataclass(frozen=True)
class Figures:
    seconds: float
    requests: int
    # Other than to the Lease.
    writes: int
    mebibytes: int

    def row(self, title: str) -> str:
        counts = f"{self.requests:6} requests {self.writes:6} writes"
        return f"{title:52} {self.seconds:7.2f} s {counts} {self.mebibytes:5} MiB"


def measure(api: ApiServer, command: list[str]) -> Figures:
    temporary = {"ANSIBLE_LOCAL_TEMP": str(api.home / "local"), "ANSIBLE_REMOTE_TMP": str(api.home / "remote")}
    environment = os.environ | temporary | {"KUBECONFIG": str(api.kubeconfig), "KUBECACHEDIR": str(api.home / "cache")}
    environment["ANSIBLE_SSH_CONTROL_PATH_DIR"] = tempfile.mkdtemp()
    # As Python does unless it is told otherwise, and as the image has it.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    mark, samples, done = api.audit.mark(), [0], threading.Event()
    with tempfile.TemporaryFile("w+") as log:
        started = time.monotonic()
        with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process:

            def sample() -> None:
                while not done.wait(SAMPLE_EVERY):
                    samples.append(_resident_bytes(process.pid))
                    if time.monotonic() - started > LONGEST_RUN:
                        process.kill()

            threading.Thread(target=sample, daemon=True).start()
        seconds = time.monotonic() - started
        done.set()
        if process.returncode:
            log.seek(0)
            raise LabError(f"{' '.join(command)} failed:\n{log.read()[-3000:]}")
    requests = api.audit.requests(since=mark)
    writes = sum(request.is_write and request.resource != "leases" for request in requests)
    return Figures(seconds, len(requests), writes, max(samples) >> 20)


def median(api: ApiServer, command: list[str], runs: int = 3) -> Figures:
    """For a command that changes nothing."""
    return middle(measure(api, command) for _run in range(runs))


def middle(runs: Iterable[Figures]) -> Figures:
    """Returns the run with the median time."""
    ordered = sorted(runs, key=lambda found: found.seconds)
    return ordered[len(ordered) // 2]


def verdict(title: str, figure: float, target: str, is_met: bool) -> str:
    return f"  {'met   ' if is_met else 'MISSED'} {title}: {round(figure, 2):g} (target: {target})"


def at_least(title: str, figure: float, bound: float) -> str:
    return verdict(title, figure, f"at least {bound:g}", figure >= bound)


def at_most(title: str, figure: float, bound: float) -> str:
    return verdict(title, figure, f"at most {bound:g}", figure <= bound)


def _resident_bytes(pid: int) -> int:
    """Of the process and all its descendants. Pages that they share count once for each."""
    total = 0
    with suppress(OSError):
        total = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        for thread in Path(f"/proc/{pid}/task").iterdir():
            total += sum(_resident_bytes(int(child)) for child in (thread / "children").read_text().split())
    return total
