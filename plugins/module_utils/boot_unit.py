"""The systemd units that restore a node at boot and when its NICs change, and the copy of our code that they run."""

from __future__ import annotations

import json
import re
import shlex
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from . import (
    arp,
    common,
    contract,
    daemon_table,
    leases,
    link_events,
    link_restore,
    links,
    managers,
    namespaces,
    netlink,
    network_manager,
    networkd,
    records,
    restore,
    routing,
    sysfs,
    systemd,
)
from .records import NodeError

UNIT = "multinic-gitops-routes.service"
SOCKET_UNIT = "multinic-gitops-routes.socket"
UNIT_DIR = "/etc/systemd/system"
_MODULES = (
    *(arp, common, contract, daemon_table, leases, link_events, link_restore, links, managers, namespaces, netlink),
    *(network_manager, networkd, records, restore, routing, sysfs, systemd),
)
_SERVICE = """\
{header}[Unit]
Description=Restore the NICs and routes of multi-NIC pod networks
Wants={socket}
After={socket} network.target
Before=kubelet.service
RequiresMountsFor={program}
ConditionPathExists={program}
# More starts than the program's own pace allows: only one that cannot run at all is given up.
StartLimitIntervalSec=10
StartLimitBurst=50

[Service]
Type=oneshot
# Making VFs can take minutes.
TimeoutStartSec=600
ExecStart={command}

[Install]
WantedBy=multi-user.target
"""
_SOCKET = """\
{header}[Unit]
Description=Changes to the NICs and routes of multi-NIC pod networks

[Socket]
ListenNetlink=route {groups}
"""
_LAUNCHER = "import sys\n\nfrom multinic_routes.restore import main\n\nsys.exit(main())\n"
_PLAIN = re.compile(r"[-A-Za-z0-9_.+@=/]+")


def default_unit_dir() -> Path | None:
    return Path(UNIT_DIR) if Path("/run/systemd/system").is_dir() else None


def program_files(conf_dir: Path) -> dict[Path, str]:
    package = conf_dir / managers.PROGRAM / "multinic_routes"
    return {
        **{package / name: source for name, source in _sources().items()},
        package / "__init__.py": "",
        package.with_name("__main__.py"): _LAUNCHER,
    }


@cache
def _sources() -> dict[str, str]:
    loaders: dict[str, Any] = {module.__name__: module.__loader__ for module in _MODULES}
    return {f"{name.rpartition('.')[2]}.py": loader.get_source(name) for name, loader in loaders.items()}


def unit_files(unit_dir: Path, conf_dir: Path, command: list[str]) -> dict[Path, str]:
    header, program = contract.WRITTEN_BY_US, conf_dir / managers.PROGRAM
    return {
        unit_dir / SOCKET_UNIT: _SOCKET.format(header=header, groups=link_events.GROUPS),
        unit_dir / UNIT: _SERVICE.format(header=header, socket=SOCKET_UNIT, program=program, command=_exec(command)),
    }


def wants_link(unit_dir: Path) -> Path:
    return unit_dir / "multi-user.target.wants" / UNIT


def start(are_units_new: bool) -> None:
    """Run the service to its end, after which systemd listens for it."""
    with closing(systemd.Systemd()) as manager:
        manager.connect()
        if are_units_new or not link_events.is_listening():
            _stop(manager)
            manager.reload()
        if not manager.start(UNIT):
            # So that the next run sees that the node is not in order.
            manager.stop(SOCKET_UNIT)
            raise NodeError(f"{UNIT} has failed. See why with journalctl -u {UNIT}, and run again.")


def stop() -> None:
    """Stop the units, and have systemd see that their files are gone."""
    with closing(systemd.Systemd()) as manager:
        manager.connect()
        _stop(manager)
        manager.reload()


def _stop(manager: systemd.Systemd) -> None:
    manager.stop(SOCKET_UNIT)
    manager.stop(UNIT)


def _exec(command: list[str]) -> str:
    """Returns a command as ExecStart takes it, with nothing in it expanded."""
    if all(map(_PLAIN.fullmatch, command)):
        return " ".join(command)
    # systemd takes no quote or backslash in the program's own path.
    quoted = json.dumps(f"exec {shlex.join(command)}", ensure_ascii=False)
    return "/bin/sh -c " + quoted.replace("%", "%%").replace("$", "$$")
