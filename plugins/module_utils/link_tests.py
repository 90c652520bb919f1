"""A probe's tests of RDMA and bandwidth: whether it can take part, the start of its agent, and the results."""

from __future__ import annotations

import inspect
import ipaddress
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from . import link_agent, sysfs, transfers
from .common import parse_object
from .link_agent import JOB, POLL_SECONDS, STATE
from .records import NodeError, read_text

SYSFS = Path("/sys")
# The kernel adds an address's GID a moment after the address.
GID_SECONDS = 3
# Well within the time that a task or a pod is given.
WAIT_SECONDS = 45
# Longer than any one transfer can take.
STALL_SECONDS = 2 * transfers.PATIENCE + 10
_IPOIB_DIGITS, _GUID_DIGITS = 40, 16
_PACKAGE, _LOG = "multinic_links", "log"
# An ib_write_bw that is still waiting for its peer ends with the agent.
_LAUNCHER = f"""\
import os, pathlib, signal, sys, traceback
sys.path.insert(0, sys.argv[1])
try:
    from {_PACKAGE}.link_agent import Agent
    Agent(pathlib.Path(sys.argv[1])).run()
except Exception:
    traceback.print_exc()
os.killpg(0, signal.SIGKILL)
"""


def rdma_end(address: str, interface: str) -> dict[str, Any]:
    """Returns the `device`, `port` and `gid_index` of a probe's address. Call it in the probe's namespace.

    Where there are none, `fault` says why pods have no RDMA, or `untested` why that cannot be told.
    """
    if not shutil.which(transfers.PERFTEST):
        return {
            "untested": f"{transfers.PERFTEST} is missing. Install the package perftest on the node, "
            "or with pods in multinic_pod_image, or set multinic_verify_rdma=never."
        }
    deadline = time.monotonic() + GID_SECONDS
    while not (end := _with_gid(address) or _on_infiniband(interface)):
        if time.monotonic() > deadline:
            return {"fault": "No RDMA device has a RoCE v2 GID for a pod's address. Check the NIC's RDMA driver."}
        time.sleep(POLL_SECONDS)
    try:
        with transfers.rdma_server({**end, "address": address}, is_timed=False):
            return end
    except (transfers.TransferError, OSError) as error:
        fix = (
            "Install ibverbs-providers (on RHEL, libibverbs) beside perftest. A pod also needs /dev/infiniband, from "
            "the device plugin of the rail's resourceName. If pods are not meant to have RDMA, set "
            "multinic_verify_rdma=never."
        )
        return {"untested": f"{end['device']} cannot be used ({error}). {fix}"}


def _with_gid(address: str) -> dict[str, Any]:
    for device in sysfs.rdma(SYSFS).get("devices", ()):
        for port in device.get("ports", ()):
            for gid in port.get("roceV2Gids", ()):
                if ipaddress.ip_address(gid["address"]) == ipaddress.ip_address(address):
                    return {"device": device["name"], "port": port["port"], "gid_index": gid["index"]}
    return {}


def _on_infiniband(interface: str) -> dict[str, Any]:
    """An IPoIB interface's hardware address ends in its port's GUID, and so does the port's first GID."""
    digits = sysfs.read(SYSFS / "class/net" / interface / "address").replace(":", "")
    for gid in SYSFS.glob("class/infiniband/*/ports/*/gids/0") if len(digits) == _IPOIB_DIGITS else ():
        if sysfs.read(gid).replace(":", "").endswith(digits[-_GUID_DIGITS:]):
            return {"device": gid.parents[3].name, "port": int(gid.parents[1].name), "gid_index": 0}
    return {}


class LinkTests:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def start(self, job: dict[str, Any], lifetime: int) -> None:
        """Starts the agent in this thread's network namespace."""
        self.stop()
        self._directory.mkdir(mode=0o700)
        (self._directory / _PACKAGE).mkdir()
        # Ansible removes the module's own files as soon as it has answered.
        for module in (link_agent, transfers):
            name = module.__name__.rpartition(".")[2]
            (self._directory / _PACKAGE / f"{name}.py").write_text(inspect.getsource(module))
        (self._directory / JOB).write_text(json.dumps({**job, "lifetime": lifetime}))
        with (self._directory / _LOG).open("wb") as log:
            agent = subprocess.Popen(
                [sys.executable, "-IBS", "-c", _LAUNCHER, str(self._directory)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        while not (self._directory / STATE).exists():
            if agent.poll() is not None:
                last_line = (read_text(self._directory / _LOG) or "").strip().rpartition("\n")[2]
                raise NodeError(f"The probe cannot start its transfers: {last_line}")
            time.sleep(POLL_SECONDS / 4)

    def collect(self) -> dict[str, Any]:
        """Returns the `transfers` that the node has sent so far, after a wait for its last.

        `is_over` once all of its own have ended, or its remaining peers have long been silent.
        """
        deadline = time.monotonic() + WAIT_SECONDS
        while state := parse_object(read_text(self._directory / STATE)):
            if state["is_done"] or time.monotonic() > deadline:
                is_stalled = time.monotonic() > state["active_at"] + STALL_SECONDS
                return {"transfers": state["transfers"], "is_over": state["is_done"] or is_stalled}
            time.sleep(POLL_SECONDS)
        raise NodeError("The probe's transfers were not started, or another verification has ended them.")

    def stop(self) -> None:
        # The agent ends once its directory has gone. It is moved first, so that the agent cannot write into it again.
        ended = self._directory.with_suffix(".ended")
        shutil.rmtree(ended, ignore_errors=True)
        if self._directory.exists():
            shutil.rmtree(self._directory.rename(ended), ignore_errors=True)
