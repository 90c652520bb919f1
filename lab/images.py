"""Container images made of this machine's files, because the lab has no registry."""

from __future__ import annotations

import hashlib
import io
import json
import os
import platform
import re
import subprocess
import sys
import sysconfig
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import IO

from packaging.requirements import Requirement

from lab.install import COLLECTION_PARTS, debian_library_path
from lab.paths import CHECKOUT, COLLECTIONS, DEBIAN, LabError

# A path in the image -> the file to copy there, or as a string the target of a link.
Layer = Mapping[str, Path | str]

SITE_PACKAGES = "/opt/site-packages"
COLLECTIONS_IN_IMAGE = "/usr/share/ansible/collections/ansible_collections"
RUNNER_USER = "65532:65532"
# A distribution's Python marks itself as externally managed. That of the Containerfile's base image does not.
_UNUSED_STANDARD_LIBRARY = re.compile(
    r"EXTERNALLY-MANAGED|site-packages|tests?|idlelib|tkinter|lib2to3|ensurepip|config-.*|.*\.opt-\d\.pyc"
)


@dataclass(frozen=True)
class Image:
    name: str
    layers: tuple[Layer, ...]
    command: tuple[str, ...] = ("sleep", "3600")
    environment: Mapping[str, str] = field(default_factory=dict)
    user: str = ""

    def save(self, archive: Path) -> None:
        """In the format of `docker save`."""
        with tarfile.open(archive, "w") as whole:
            digests = []
            for layer in self.layers:
                content = io.BytesIO()
                _write_layer(layer, content)
                digests.append(hashlib.sha256(content.getbuffer()).hexdigest())
                _add(whole, digests[-1], content.getvalue())
            variables = {"PATH": "/usr/local/bin:/usr/bin:/bin", **self.environment}
            config = {
                "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
                "os": "linux",
                "config": {"Cmd": self.command, "Env": list(map("=".join, variables.items())), "User": self.user},
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]},
            }
            _add(whole, "config.json", json.dumps(config).encode())
            manifest = [{"Config": "config.json", "RepoTags": [self.name], "Layers": digests}]
            _add(whole, "manifest.json", json.dumps(manifest).encode())


def busybox(name: str = "lab.invalid/busybox:1", files: Layer | None = None) -> Image:
    return Image(name, (_busybox_layer(), *([files] if files else ())))


def with_programs(name: str, *programs: str) -> Image:
    """busybox, and Debian programs that the lab has unpacked, such as "sysbench"."""
    paths = [DEBIAN / "usr/bin" / program for program in programs]
    return busybox(name, {f"/usr/bin/{path.name}": path for path in paths} | _libraries(paths))


def python(name: str = "lab.invalid/python:1") -> Image:
    """busybox, and Python with its standard library alone."""
    return busybox(name, _python_layer())


def runner(name: str = "lab.invalid/runner:1", files: Layer | None = None, libraries: Iterable[str] = ()) -> Image:
    """A stand-in for the Containerfile's image, with its layout: Python, Ansible, and this collection as it is now."""
    listed = (line for line in (CHECKOUT / "requirements.txt").read_text().splitlines() if line[:1].isalpha())
    packages = _packages(["ansible-core", *listed, *libraries])
    # The scripts of this machine's environment name its interpreter, so the image gets its own.
    scripts = {
        f"/usr/local/bin/ansible-{tool}": CHECKOUT / "lab/image_files/ansible" for tool in ("playbook", "galaxy")
    }
    collections = dict(_tree(COLLECTIONS / "ansible_collections/kubernetes", f"{COLLECTIONS_IN_IMAGE}/kubernetes"))
    for part in COLLECTION_PARTS:
        collections.update(_tree(CHECKOUT / part, f"{COLLECTIONS_IN_IMAGE}/multinic/gitops/{part}"))
    accounts = {"/etc/passwd": CHECKOUT / "lab/image_files/passwd"}
    return Image(
        name,
        (_busybox_layer(), _python_layer(), packages, {**scripts, **collections, **accounts, **(files or {})}),
        ("ansible-playbook", "--version"),
        {"PYTHONPATH": SITE_PACKAGES, "HOME": "/tmp", "LANG": "C.UTF-8"},
        RUNNER_USER,
    )


def _busybox_layer() -> Layer:
    program = next((path for base in ("bin", "usr/bin") if (path := DEBIAN / base / "busybox").exists()), None)
    if program is None:
        raise LabError("busybox is not unpacked. Run: python -m lab install --for-tests")
    applets = subprocess.run([program, "--list"], capture_output=True, text=True, check=True).stdout.split()
    return {**{f"/bin/{applet}": "busybox" for applet in applets}, "/bin/busybox": program, "/usr/bin/env": "/bin/env"}


def _python_layer() -> Layer:
    library, interpreter = Path(sysconfig.get_path("stdlib")), Path(sys.executable).resolve()
    files = dict(_tree(library, f"/usr/local/lib/{library.name}", _UNUSED_STANDARD_LIBRARY))
    extensions = [path for path in files.values() if path.suffix == ".so" and "tkinter" not in path.name]
    locale = dict(_tree(Path("/usr/lib/locale/C.utf8"), "/usr/lib/locale/C.utf8"))
    return {**files, **locale, **_libraries([interpreter, *extensions]), "/usr/local/bin/python3": interpreter}


def _packages(requirements: list[str]) -> Layer:
    """The installed distributions that these need."""
    files: dict[str, Path] = {}
    waiting, seen = list(map(Requirement, requirements)), set()
    while waiting:
        requirement = waiting.pop()
        if requirement.name in seen or (requirement.marker and not requirement.marker.evaluate({"extra": ""})):
            continue
        seen.add(requirement.name)
        distribution = metadata.distribution(requirement.name)
        waiting += map(Requirement, distribution.requires or ())
        inside = (file for file in distribution.files or () if file.parts[0] not in ("..", "ansible_test"))
        files |= {f"{SITE_PACKAGES}/{file}": path for file in inside if (path := Path(file.locate())).exists()}
    return files | _libraries([path for path in files.values() if path.suffix == ".so"])


def _libraries(programs: list[Path]) -> dict[str, Path]:
    environment = os.environ | {"LD_LIBRARY_PATH": debian_library_path()}
    listing = subprocess.run(["ldd", *programs], env=environment, capture_output=True, text=True, check=False).stdout
    loaders = {path: Path(path) for path in re.findall(r"^\t(/\S+) \(", listing, re.MULTILINE)}
    return loaders | {f"/lib/{name}": Path(path) for name, path in re.findall(r"\t(\S+) => (/\S+)", listing)}


def _tree(source: Path, target: str, unwanted: re.Pattern[str] | None = None) -> Iterator[tuple[str, Path]]:
    if source.is_dir():
        for child in sorted(source.iterdir()):
            if not (unwanted and unwanted.fullmatch(child.name)):
                yield from _tree(child, f"{target}/{child.name}", unwanted)
    elif source.exists():
        yield target, source


def _write_layer(layer: Layer, stream: IO[bytes]) -> None:
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive:
        _add(archive, "tmp", type=tarfile.DIRTYPE, mode=0o1777)
        for target, source in layer.items():
            name = target.lstrip("/")
            if isinstance(source, str):
                _add(archive, name, type=tarfile.SYMTYPE, linkname=source)
            else:
                # Python trusts bytecode only while its source keeps its time.
                found = source.stat()
                mode = 0o755 if found.st_mode & 0o100 else 0o644
                _add(archive, name, source.read_bytes(), mode=mode, mtime=int(found.st_mtime))


def _add(archive: tarfile.TarFile, name: str, content: bytes = b"", **attributes: object) -> None:
    entry = tarfile.TarInfo(name)
    for attribute, value in {"size": len(content), **attributes}.items():
        setattr(entry, attribute, value)
    archive.addfile(entry, io.BytesIO(content))
