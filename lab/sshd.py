"""A real sshd in each node's namespace. It needs real root, to drop privileges as it starts a session."""

from __future__ import annotations

import shlex
import socket
import subprocess
import time
from pathlib import Path

from lab.fabric import Fabric, Node
from lab.install import debian_command
from lab.paths import DEBIAN, LabError

SSHD = "usr/sbin/sshd"


def is_installed() -> bool:
    return (DEBIAN / SSHD).exists()


class SshServers:
    """The nodes answer on their management addresses, which only the fabric's `switches` namespace can reach."""

    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._home = fabric.home / "ssh"
        self._home.mkdir()
        self._key = self._home / "key"
        keygen = [*debian_command("usr/bin/ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", str(self._key)]
        subprocess.run(keygen, check=True)
        # Accounts of the nodes' own, so that the machine needs no sshd user and root's may be locked.
        (self._home / "passwd").write_text(f"root:*:0:0::{self._home}:/bin/sh\nsshd:*:100:100::/run/sshd:/bin/false\n")
        (self._home / "known_hosts").write_text(f"* {self._key.with_suffix('.pub').read_text()}")
        self._client = self._home / "ssh"
        client = ["ip", "netns", "exec", fabric.switches.name, *debian_command("usr/bin/ssh"), "-F", "/dev/null"]
        self._client.write_text(f'#!/bin/sh\nexec {shlex.join(client)} "$@"\n')
        self._client.chmod(0o755)
        Path("/run/sshd").mkdir(exist_ok=True)
        self._servers = {name: self._start(node) for name, node in fabric.nodes.items()}
        for node in fabric.nodes.values():
            self._wait_for(node)

    def variables(self, node: Node) -> dict[str, object]:
        return {
            "ansible_connection": "ssh",
            "ansible_host": node.address,
            "ansible_user": "root",
            "ansible_private_key_file": str(self._key),
            "ansible_ssh_executable": str(self._client),
            "ansible_ssh_args": f"-o UserKnownHostsFile={self._home}/known_hosts",
            "ansible_ssh_transfer_method": "piped",
        }

    def stop(self, name: str) -> None:
        server = self._servers.pop(name)
        server.terminate()
        server.wait()

    def close(self) -> None:
        for name in list(self._servers):
            self.stop(name)

    def _start(self, node: Node) -> subprocess.Popen[bytes]:
        settings = [f"HostKey={self._key}", f"AuthorizedKeysFile={self._key}.pub", f"ListenAddress={node.address}"]
        settings += ["StrictModes=no", "UsePAM=no", "PasswordAuthentication=no", "PidFile=none", "LogLevel=ERROR"]
        # OpenSSH 9.8 and later run each session from programs of their own.
        for setting, program in (("SshdSessionPath", "sshd-session"), ("SshdAuthPath", "sshd-auth")):
            if (path := DEBIAN / "usr/lib/openssh" / program).exists():
                settings.append(f"{setting}={path}")
        sshd = [*debian_command(SSHD), "-D", "-e", "-f", "/dev/null", *(f"-o{setting}" for setting in settings)]
        script = f"mount --bind {self._home}/passwd /etc/passwd && exec {shlex.join(sshd)}"
        return subprocess.Popen(["ip", "netns", "exec", node.netns.name, "sh", "-c", script])

    def _wait_for(self, node: Node) -> None:
        for _attempt in range(200):
            with self._fabric.switches.entered(), socket.socket() as probe:
                if probe.connect_ex((node.address, 22)) == 0:
                    return
            time.sleep(0.05)
        raise LabError(f"sshd did not start on {node.name}")
