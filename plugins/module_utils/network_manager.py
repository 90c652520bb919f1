"""Our files for NetworkManager: a dispatcher script that puts back what it flushes, and the NICs that need no DHCP."""

from __future__ import annotations

import re
import shlex
import subprocess
from pathlib import Path

from .contract import WRITTEN_BY_US
from .records import read_text

SCRIPT = Path("/etc/NetworkManager/dispatcher.d/50-multinic-gitops")
SETTINGS = Path("/etc/NetworkManager/conf.d/zz-multinic-gitops.conf")
RUNTIME = Path("/run/NetworkManager")
_SCRIPT = """\
#!/bin/sh
{header}case "$1" in {devices}) ;; *) exit 0 ;; esac
case "$2" in up | reapply | dhcp4-change | dhcp6-change) exec {command} ;; esac
"""
# For a NIC without a profile it makes one with DHCP, and flushes the NIC each time that gets no lease.
_SETTINGS = "{header}[main]\nno-auto-default+={devices}\n"
_EXACT_NAME = "interface-name:="
_PLAIN_NAME = re.compile(r"[-A-Za-z0-9_.]+")


def wanted_files(devices: list[str], with_address: list[str], command: list[str]) -> dict[Path, str | None]:
    """Returns the text of each file, or None for one that must go."""
    files: dict[Path, str | None] = {SCRIPT: None, SETTINGS: None}
    # At boot it may be still to start.
    if devices and (RUNTIME.is_dir() or SCRIPT.exists()):
        patterns, once = " | ".join(map(shlex.quote, devices)), shlex.join([*command, "--once"])
        files[SCRIPT] = _SCRIPT.format(header=WRITTEN_BY_US, devices=patterns, command=once)
        names = ",".join(_EXACT_NAME + name for name in with_address if _PLAIN_NAME.fullmatch(name))
        files[SETTINGS] = _SETTINGS.format(header=WRITTEN_BY_US, devices=names) if names else None
    return files


def reload(before: str, after: str) -> None:
    """Put a change to our settings in force, for the NICs that already have a profile of NetworkManager's making."""
    import shutil  # Most visits do without it.

    earlier, now = (set(re.findall(f"{_EXACT_NAME}([^,\n]+)", text)) for text in (before, after))
    for name in sorted((earlier ^ now) & _with_generated_profile() if shutil.which("nmcli") else ()):
        _nmcli("device", "set", "ifname", name, "autoconnect", "no" if name in now else "yes")
        # One that has got a lease keeps it.
        if name in now and _nmcli("--get-values", "GENERAL.STATE", "device", "show", name).split()[:1] != ["100"]:
            _nmcli("device", "disconnect", name)


def _with_generated_profile() -> set[str]:
    """Returns the NICs for which it has made a profile that connects by itself."""
    profiles = [(read_text(path) or "").splitlines() for path in (RUNTIME / "system-connections").glob("*")]
    generated = (lines for lines in profiles if "nm-generated=true" in lines and "autoconnect=false" not in lines)
    return {line.partition("=")[2] for lines in generated for line in lines if line.startswith("interface-name=")}


def _nmcli(*arguments: str) -> str:
    """Returns what it prints. It fails where NetworkManager is stopped, which then reads our file as it starts."""
    return subprocess.run(["nmcli", "--wait", "10", *arguments], capture_output=True, text=True, check=False).stdout
