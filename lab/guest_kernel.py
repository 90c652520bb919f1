"""Run a command on a kernel that has ipvlan, bonds and VLANs: this one, or else User-mode Linux."""

from __future__ import annotations

import ctypes
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from lab.fabric import Fabric
from lab.install import debian_command
from lab.paths import CHECKOUT, DEBIAN, RUNTIME, LabError

UML = "usr/bin/linux.uml"
# In the order of their dependencies.
MODULES = (
    *("crc-ccitt", "ipv6", "llc", "stp", "bridge", "veth", "macvlan", "ipvlan"),
    *("garp", "mrp", "8021q", "tls", "bonding"),
)


def is_available() -> bool:
    return (DEBIAN / UML).exists() or _host_suffices()


def run(command: list[str], timeout: float = 600) -> None:
    """The command sees this machine's files, an empty network and no named namespaces."""
    with tempfile.TemporaryDirectory(dir=RUNTIME) as scratch:
        on_host = _host_suffices()
        python = shlex.quote(sys.executable)
        lines = [
            "#!/bin/sh",
            *(f"export {name}={shlex.quote(os.environ.get(name, ''))}" for name in ("PATH", "PYTHONPATH")),
            f"cd {shlex.quote(str(CHECKOUT))}",
            (
                f"{python} -m lab.guest_kernel {'mount' if on_host else 'boot'} && {shlex.join(command)} "
                f"&& touch {scratch}/succeeded"
            ),
            *([] if on_host else [f"{python} -m lab.guest_kernel off"]),
        ]
        script = Path(scratch, "init")
        script.write_text("\n".join(lines) + "\n")
        script.chmod(0o755)
        options = f"mem=768M rootfstype=hostfs rootflags=/ rw quiet init={script} con0=null,fd:1 con=null"
        uml = [*debian_command(UML), *options.split(), f"uml_dir={scratch}"]
        done = subprocess.run(
            ["unshare", "--net", "--mount", str(script)] if on_host else uml,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # User-mode Linux ends by signalling its whole process group.
            start_new_session=True,
            env=os.environ | {"TMPDIR": scratch},
            timeout=timeout,
        )
        if not Path(scratch, "succeeded").exists():
            raise LabError(f"{shlex.join(command)} failed on the guest kernel:\n{done.stdout.decode()[-6000:]}")


def _host_suffices() -> bool:
    with closing(Fabric(RUNTIME / f"probe-{os.getpid()}")) as fabric:
        try:
            fabric.switches.ip(
                "link add b type bond", "link add v link b type vlan id 2", "link add i link v type ipvlan"
            )
        except LabError:
            return False
    return True


def _inside_the_guest() -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if sys.argv[1:] == ["off"]:
        libc.sync()
        libc.reboot(0x4321FEDC)
    # Not the mount program: it is setuid, and the guest of an unprivileged user sees it as nobody's.
    kernels_own = [("proc", "/proc"), ("sysfs", "/sys")] if sys.argv[1] == "boot" else []
    Path("/run/netns").mkdir(exist_ok=True)
    for kind, place in [*kernels_own, ("tmpfs", "/run/netns")]:
        if libc.mount(kind.encode(), place.encode(), kind.encode(), 0, None):
            raise OSError(ctypes.get_errno(), f"cannot mount {place}")
    files = {path.stem: path for path in (DEBIAN / "usr/lib/uml/modules").rglob("*.ko") if kernels_own}
    for image in (files[name].read_bytes() for name in MODULES if name in files):
        if libc.init_module(image, len(image), b""):
            raise OSError(ctypes.get_errno(), "cannot load a kernel module")


if __name__ == "__main__":
    _inside_the_guest()
