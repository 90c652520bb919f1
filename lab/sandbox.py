"""Run the lab in its own network, mount and PID namespaces: nothing can leave, and nothing survives it."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from lab.paths import COLLECTIONS, RUNTIME, LabError, tool_environment

MARKER = "MULTINIC_LAB_SANDBOX"


def is_inside() -> bool:
    return MARKER in os.environ


def has_real_root() -> bool:
    """False in a user namespace, where no second user exists for sshd to drop to."""
    return os.geteuid() == 0 and Path("/proc/self/uid_map").read_text().split()[2] != "1"


def enter(keep_root: bool) -> None:
    """Start this command again inside a new sandbox. Returns only there."""
    if os.environ.get(MARKER) == "entering":
        _prepare()
        os.environ[MARKER] = "ready"
        return
    unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if not (keep_root and has_real_root()):
        unshare += ["--user", "--map-root-user"]
    trial = subprocess.run([*unshare, "true"], capture_output=True, text=True, check=False)
    if trial.returncode:
        raise LabError(
            f"The lab cannot make its namespaces: {trial.stderr.strip()}\n"
            "Allow unprivileged user namespaces (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0)."
        )
    # The shell stays as PID 1, because it reaps orphans and Python would not.
    init = ["sh", "-c", '"$@"; exit $?', "lab"]
    command = [*unshare, *init, sys.executable, "-m", "lab", *sys.argv[1:]]
    os.execvpe(command[0], command, tool_environment() | {MARKER: "entering"})


def _prepare() -> None:
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "lab", "/run"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # Everyone is root in here, so names in the machine's /tmp would collide between users.
    (RUNTIME / "tmp").mkdir(parents=True)
    # Ansible would use the account's home, which need not exist, whatever HOME says.
    os.environ["TMPDIR"] = os.environ["ANSIBLE_REMOTE_TMP"] = str(RUNTIME / "tmp")
    # Benchmarks import the collection by its own name.
    sys.path.append(str(COLLECTIONS))
