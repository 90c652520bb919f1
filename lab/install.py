"""Fetch the lab's real parts into the checkout, without root. Each step is skipped once done."""

from __future__ import annotations

import asyncio
import compileall
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from lab.paths import CACHE, CHECKOUT, COLLECTIONS, CONDA, CONDA_FOR_TESTS, DEBIAN, LabError, tool_environment

CONDA_PACKAGES = ("kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd", "cni-plugins")
# This distribution bundles the collections that we use, so the lab needs no access to Galaxy.
ANSIBLE_DISTRIBUTION = "ansible==12.3.0"
BUNDLED = ("ansible_collections/kubernetes/core/", "ansible_collections/awx/awx/")
COLLECTION_PARTS = ("galaxy.yml", "meta", "playbooks", "plugins", "roles")
# Each package, and the program of it that goes on the lab's PATH.
CONDA_TEST_PACKAGES = {
    "kubernetes-helm 3.*": "helm",
    "kustomize": "kustomize",
    "buildah": "buildah",
    "seaweedfs": "weed",
}
DEBIAN_TEST_PACKAGES = (
    *("openssh-server", "openssh-client", "user-mode-linux"),
    *("containerd", "runc", "netavark", "busybox-static", "iperf3", "sysbench", "fio"),
    *("prometheus", "prometheus-pushgateway"),
)
DEBIAN_TEST_PROGRAMS = ("iperf3", "sysbench", "fio", "promtool", "prometheus-pushgateway")


def install(for_tests: bool = False) -> None:
    _once("Kubernetes, etcd and the CNI plugins", CONDA_PACKAGES, _install_conda_packages)
    _once("Ansible collections", (ANSIBLE_DISTRIBUTION, *BUNDLED), _install_bundled_collections)
    _link_collection()
    if not shutil.which("ip", path=tool_environment()["PATH"]):
        _install_iproute2()
    if for_tests:
        _once("the tests' tools from conda-forge", tuple(CONDA_TEST_PACKAGES), _install_conda_test_packages)
    if for_tests and shutil.which("apt-get"):
        _once("the tests' tools from Debian", DEBIAN_TEST_PACKAGES, _install_debian_test_packages)


def debian_command(path: str) -> list[str]:
    """The command line of an unpacked Debian program, which may need the libraries unpacked beside it."""
    return ["env", f"LD_LIBRARY_PATH={debian_library_path()}", str(DEBIAN / path)]


def debian_library_path() -> str:
    directories = [found for base in ("lib", "usr/lib") for found in (DEBIAN / base).glob("*-linux-gnu")]
    # fio links to Ceph, whose libraries find each other by an absolute path.
    return ":".join(map(str, [*directories, *(directory / "ceph" for directory in directories)]))


def _once(title: str, wanted: tuple[str, ...], step: Callable[[], None]) -> None:
    stamp = CACHE / "installed" / title
    if stamp.exists() and stamp.read_text() == repr(wanted):
        return
    print(f"Installing {title} into .cache/", flush=True)
    step()
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.write_text(repr(wanted))


def _install_conda_packages() -> None:
    _install_from_conda_forge(CONDA, CONDA_PACKAGES)
    _script("kubectl", [str(CONDA / "bin" / "kubectl")])


def _install_conda_test_packages() -> None:
    _install_from_conda_forge(CONDA_FOR_TESTS, tuple(CONDA_TEST_PACKAGES))
    for program in CONDA_TEST_PACKAGES.values():
        _script(program, [str(CONDA_FOR_TESTS / "bin" / program)])


def _install_debian_test_packages() -> None:
    _unpack_debian(DEBIAN_TEST_PACKAGES)
    for program in DEBIAN_TEST_PROGRAMS:
        _script(program, debian_command(f"usr/bin/{program}"))


def _install_from_conda_forge(prefix: Path, packages: tuple[str, ...]) -> None:
    # A process of its own: rattler's threads can crash an interpreter that is shutting down or forking.
    script = "import os, sys, lab.install; lab.install.solve_and_link(sys.argv[1], sys.argv[2:]); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, prefix, *packages], cwd=CHECKOUT, check=True)


def solve_and_link(prefix: str, packages: list[str]) -> None:
    import rattler

    async def run() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=CACHE / "downloads" / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=CACHE / "downloads" / "packages", show_progress=False)

    asyncio.run(run())


def _install_bundled_collections() -> None:
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        download = ["download", "--quiet", "--no-deps", "--dest", scratch, ANSIBLE_DISTRIBUTION]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wanted = [name for name in wheel.namelist() if name.startswith(BUNDLED)]
            wheel.extractall(COLLECTIONS, wanted)
    compileall.compile_dir(COLLECTIONS / "ansible_collections" / "kubernetes", quiet=2)


def _link_collection() -> None:
    # Part by part: one link to the checkout would contain itself.
    collection = COLLECTIONS / "ansible_collections" / "multinic" / "gitops"
    collection.mkdir(parents=True, exist_ok=True)
    for part in COLLECTION_PARTS:
        if not (collection / part).is_symlink():
            (collection / part).symlink_to(Path("../../../../..") / part)


def _install_iproute2() -> None:
    if not shutil.which("apt-get"):
        raise LabError("The lab needs the `ip` command. Install your distribution's iproute2 package.")
    _unpack_debian(("iproute2",))
    _script("ip", debian_command("bin/ip" if (DEBIAN / "bin/ip").exists() else "usr/bin/ip"))


def _unpack_debian(packages: tuple[str, ...]) -> None:
    """Unpack packages, and the dependencies that this machine lacks, leaving the system alone."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        for directory in ("lists/partial", "archives/partial"):
            Path(scratch, directory).mkdir(parents=True)
        options = [
            f"Dir::State::Lists={scratch}/lists",
            f"Dir::Cache={scratch}",
            f"Dir::Cache::Archives={scratch}/archives",
        ]
        options += ["Debug::NoLocking=1", "APT::Sandbox::User=root"]
        apt = ["apt-get", "-qq", *(f"-o{option}" for option in options)]
        subprocess.run([*apt, "update"], check=True)
        download = ["install", "--download-only", "--reinstall", "--no-install-recommends", *packages]
        subprocess.run([*apt, *download], check=True)
        for archive in Path(scratch, "archives").glob("*.deb"):
            subprocess.run(["dpkg", "--extract", archive, DEBIAN], check=True)


def _script(name: str, command: list[str]) -> None:
    script = CACHE / "bin" / name
    script.parent.mkdir(exist_ok=True)
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
