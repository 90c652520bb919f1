"""Fetch the lab's real parts into the checkout, without root. Each step is skipped once done."""

from __future__ import annotations

import asyncio
import compileall
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import guest_image
from lab.paths import (
    CACHE,
    CHECKOUT,
    COLLECTIONS,
    CONDA,
    CONDA_FOR_ARGO_CD,
    CONDA_FOR_KYVERNO,
    CONDA_FOR_OLDEST_KUBERNETES,
    CONDA_FOR_TESTS,
    DEBIAN,
    DEBIANS_ETCD,
    GUEST,
    MANAGERS,
    LabError,
    tool_environment,
)
from lab.vm import image
from lab.vm import packages as debian_13

CONDA_PACKAGES = ("kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd", "cni-plugins")
# The oldest minor version that docs/how-to/platforms.md names. Its later patches answer as newer versions do.
OLDEST_KUBERNETES = ("kubernetes-server 1.30.3.*",)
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
# The one binary is also the application controller and the repo server.
ARGO_CD_PACKAGES = ("argocd-cli 3.4.*", "redis-server")
KYVERNO_PACKAGES = ("kyverno-cli 1.17.*",)
DEBIAN_TEST_PACKAGES = (
    *("openssh-server", "openssh-client"),
    *("containerd", "runc", "netavark", "busybox-static", "iperf3", "sysbench", "fio"),
    *("prometheus", "prometheus-pushgateway", "lldpd"),
)
DEBIAN_TEST_PROGRAMS = ("iperf3", "sysbench", "fio", "promtool", "prometheus-pushgateway")
# QEMU's firmware is named, because a dependency that the machine already has would not be unpacked.
GUEST_PACKAGES = ("qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios", "busybox-static", "kmod")
MANAGER_PACKAGES = ("systemd", "libsystemd-shared", "dbus", "network-manager", "netplan.io")


def install(for_tests: bool = False) -> None:
    _once("Kubernetes, etcd and the CNI plugins", CONDA_PACKAGES, _install_conda_packages)
    _once("Ansible collections", (ANSIBLE_DISTRIBUTION, *BUNDLED), _install_bundled_collections)
    _link_collection()
    if not shutil.which("ip", path=tool_environment()["PATH"]):
        _install_iproute2()
    if for_tests:
        _once("the oldest Kubernetes", OLDEST_KUBERNETES, _install_oldest_kubernetes)
        _once("the tests' tools from conda-forge", tuple(CONDA_TEST_PACKAGES), _install_conda_test_packages)
        _once("Argo CD", ARGO_CD_PACKAGES, lambda: _install_from_conda_forge(CONDA_FOR_ARGO_CD, ARGO_CD_PACKAGES))
        _once("Kyverno", KYVERNO_PACKAGES, lambda: _install_from_conda_forge(CONDA_FOR_KYVERNO, KYVERNO_PACKAGES))
    if for_tests and shutil.which("apt-get"):
        _once("the tests' tools from Debian", DEBIAN_TEST_PACKAGES, _install_debian_test_packages)
        _once("QEMU and a kernel", (*GUEST_PACKAGES, *guest_image.MODULES, guest_image.INIT), _install_guest)
        _once("systemd and the network managers", MANAGER_PACKAGES, _install_managers)


def install_vm() -> None:
    packages = (*image.TOOL_PACKAGES, *image.GUEST_PACKAGES)
    _once("QEMU and Debian 13", packages, image.unpack)
    _once("the guests' disk", image.recipe(), image.build)


def install_for_bench() -> None:
    """Kubernetes lists from its watch cache only with etcd 3.4.31, 3.5.13 or later, and conda-forge has 3.4.16."""
    if debian_13.is_available() and platform.machine() == "x86_64":
        _once("Debian's etcd", (debian_13.RELEASE,), _install_debians_etcd)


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


def _install_oldest_kubernetes() -> None:
    _install_from_conda_forge(CONDA_FOR_OLDEST_KUBERNETES, OLDEST_KUBERNETES)


def _install_conda_test_packages() -> None:
    _install_from_conda_forge(CONDA_FOR_TESTS, tuple(CONDA_TEST_PACKAGES))
    for program in CONDA_TEST_PACKAGES.values():
        _script(program, [str(CONDA_FOR_TESTS / "bin" / program)])


def _install_debian_test_packages() -> None:
    _unpack_debian(DEBIAN_TEST_PACKAGES)
    for program in DEBIAN_TEST_PROGRAMS:
        _script(program, debian_command(f"usr/bin/{program}"))


def _install_debians_etcd() -> None:
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        debian_13.Archive(Path(scratch)).unpack_alone("etcd-server", DEBIANS_ETCD)


def _install_guest() -> None:
    shutil.rmtree(GUEST, ignore_errors=True)
    with _private_apt() as (scratch, options):
        _unpack_with_dependencies(scratch, options, GUEST_PACKAGES, GUEST)
        download = ["apt-get", "-qq", *options, "download", *_kernel_packages(options)]
        subprocess.run(download, cwd=scratch, check=True)
        for archive in scratch.glob("*.deb"):
            subprocess.run(["dpkg", "--extract", archive, scratch / "kernel"], check=True)
        guest_image.build(scratch / "kernel")


def _install_managers() -> None:
    """Unpack them as one /usr, which lab/booted.py lays over the machine's."""
    with _private_apt() as (scratch, options):
        tree = scratch / "tree"
        _unpack_with_dependencies(scratch, options, MANAGER_PACKAGES, tree)
        shutil.rmtree(MANAGERS / "usr", ignore_errors=True)
        for source, target in (("usr", "usr"), ("lib", "usr/lib"), ("bin", "usr/bin"), ("sbin", "usr/sbin")):
            if (tree / source).is_dir():
                (MANAGERS / target).mkdir(parents=True, exist_ok=True)
                subprocess.run(["cp", "--archive", "--no-clobber", f"{tree / source}/.", MANAGERS / target], check=True)


def _kernel_packages(options: list[str]) -> list[str]:
    """The packages that hold the distribution's current kernel and its modules."""
    release = platform.freedesktop_os_release()
    is_ubuntu = "ubuntu" in (release["ID"], *release.get("ID_LIKE", "").split())
    # Debian's smaller cloud kernel has no 9p.
    current = "linux-image-virtual" if is_ubuntu else "linux-image-amd64"
    needed = subprocess.check_output(["apt-cache", *options, "depends", "--recurse", "--important", current], text=True)
    return [line for line in needed.splitlines() if line.startswith(("linux-image-", "linux-modules-"))]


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
    with _private_apt() as (scratch, options):
        _unpack_with_dependencies(scratch, options, packages, DEBIAN)


@contextmanager
def _private_apt() -> Iterator[tuple[Path, list[str]]]:
    """Yield a scratch directory with fresh lists of the machine's own sources, and the options that point apt there."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        for directory in ("lists/partial", "archives/partial"):
            Path(scratch, directory).mkdir(parents=True)
        settings = [
            f"Dir::State::Lists={scratch}/lists",
            f"Dir::Cache={scratch}",
            f"Dir::Cache::Archives={scratch}/archives",
        ]
        settings += ["Debug::NoLocking=1", "APT::Sandbox::User=root"]
        options = [f"-o{setting}" for setting in settings]
        subprocess.run(["apt-get", "-qq", *options, "update"], check=True)
        yield Path(scratch), options


def _unpack_with_dependencies(scratch: Path, options: list[str], packages: tuple[str, ...], target: Path) -> None:
    """Unpack packages, and the dependencies that this machine lacks, leaving the system alone."""
    download = ["install", "--download-only", "--reinstall", "--no-install-recommends", *packages]
    subprocess.run(["apt-get", "-qq", *options, *download], check=True)
    for archive in (scratch / "archives").glob("*.deb"):
        subprocess.run(["dpkg", "--extract", archive, target], check=True)


def _script(name: str, command: list[str]) -> None:
    script = CACHE / "bin" / name
    script.parent.mkdir(exist_ok=True)
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
