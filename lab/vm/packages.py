"""Unpack Debian 13's packages with all that they need, from the Debian mirror that this machine's apt uses."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from lab.paths import LabError

RELEASE = "trixie"
BACKPORTS = f"{RELEASE}-backports"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class Archive:
    """An apt of its own in `home`, which takes nothing for installed and leaves the system alone."""

    def __init__(self, home: Path) -> None:
        self._home = home
        (home / "lists/partial").mkdir(parents=True)
        (home / "status").touch()
        source = f"deb [arch=amd64 signed-by={KEYRING}] {_mirror()}"
        (home / "sources.list").write_text(f"{source} {RELEASE} main\n{source} {BACKPORTS} main\n")
        self._apt("update")

    def unpack(self, packages: Sequence[str], target: Path) -> None:
        """Unpack packages and their dependencies. No package's script is run."""
        self._unpack(target, "install", "--download-only", "--no-install-recommends", *packages)

    def unpack_alone(self, package: str, target: Path) -> None:
        self._unpack(target, "download", package)

    def unpack_newest_kernel(self, target: Path) -> None:
        plan = self._apt("install", "--simulate", "--target-release", BACKPORTS, "linux-image-amd64")
        packages = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst linux-")]
        self._unpack(target, "download", *(f"{package}/{BACKPORTS}" for package in packages))

    def _unpack(self, target: Path, *download: str) -> None:
        archives = self._home / "archives"
        (archives / "partial").mkdir(parents=True, exist_ok=True)
        self._apt(*download, directory=archives)
        # /bin and /lib are links that only base-files has.
        for archive in sorted(archives.glob("*.deb"), key=lambda path: not path.name.startswith("base-files_")):
            subprocess.run(["dpkg", "--extract", archive, target], check=True)
        shutil.rmtree(archives)

    def _apt(self, *arguments: str, directory: Path | None = None) -> str:
        settings = {
            "Dir::State::Lists": self._home / "lists",
            "Dir::State::status": self._home / "status",
            "Dir::Cache": self._home,
            "Dir::Cache::Archives": self._home / "archives",
            "Dir::Etc::SourceList": self._home / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Debug::NoLocking": 1,
            "APT::Sandbox::User": "root",
        }
        options = [f"-o{name}={value}" for name, value in settings.items()]
        return subprocess.check_output(["apt-get", "-qq", *options, *arguments], cwd=directory, text=True)


def is_available() -> bool:
    return bool(_mirrors()) and KEYRING.exists()


def _mirror() -> str:
    if not is_available():
        raise LabError("The guests are built from Debian's archive. Use a Debian machine or container, with its apt.")
    return _mirrors()[0]


def _mirrors() -> list[str]:
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    sources = subprocess.check_output(query, text=True).split() if shutil.which("apt-get") else []
    return [source for source in sources if source.rstrip("/").endswith("/debian")]
