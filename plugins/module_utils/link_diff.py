"""What a node's networks change on its links, and the list of changes by which all of it is put back."""

from __future__ import annotations

import errno
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from . import arp, links, sysfs
from .contract import LinkSettings
from .link_changes import load_changes, save_changes, undo
from .link_restore import wanted_links
from .links import Step
from .netlink import Link, Netlink
from .records import NodeError, Records

# A 100G link trains for some seconds after it comes up or gets another MTU.
CARRIER_SECONDS = 20
# By default, the kernel's duplicate address detection takes up to 2 s.
DAD_SECONDS = 5
_WORKING = ("up", "unknown")


class LinkDiff:
    def __init__(
        self,
        wanted: Mapping[str, LinkSettings],
        protected: Collection[str],
        records: Records,
        netlink: Netlink,
        sys_root: Path,
    ) -> None:
        """Raises if a `protected` link would get a setting. What such a link has from us stays."""
        self._wanted, self._records, self._netlink, self._sys_root = wanted, records, netlink, sys_root
        self._links, self._earlier = netlink.links(), load_changes(records)
        # The addresses that an earlier run has asked for, and those that must wait for a later one.
        self._taken = {text for found in wanted_links(records.load()).values() for text in found.get("addresses", ())}
        elsewhere = (wanted[name] for name in links.absent(wanted, self._links))
        self.unasked = {text for settings in elsewhere for text in settings.get("addresses", ())} - self._taken
        forward = links.difference(wanted, self._links, sys_root)
        forward = self._without_unasked(forward, [link for link in self._links if link.admin_up])
        forward += self._lowered_with_their_parent(forward)
        for step in forward:
            if step.link in protected:
                raise NodeError(
                    f"{step.link} carries the Node's address or this connection, so it is not set up. "
                    "Select another NIC. If it carries only this connection, reach the node through another."
                )
        unwanted = [step for step in self._earlier if not self._is_wanted(step)]
        deleted = {step.link for step in unwanted if step.setting == "vlan"}
        back = [
            step.inverse()
            for step in unwanted
            if step.before != step.after and step.link not in protected and links.holds(step, self._links, sys_root)
            if not (step.setting == "mtu" and step.link in deleted)
        ]
        self.steps = links.in_order(back + forward, self._links)
        changes = {step.key: step for step in (*self._as_found(), *forward) if not links.is_kept(step, wanted)}
        for step in self._earlier:
            changes[step.key] = step._replace(after=changes.get(step.key, step).after)
        self._meanwhile = list(changes.values())
        self._lasting = [step for step in self._meanwhile if step not in unwanted]

    def diff(self) -> list[dict[str, str]]:
        def lines(steps: list[Step]) -> str:
            return "".join(f"{step.link} {_value(step)}\n" for step in steps if step.after is not None)

        before, after = lines([step.inverse() for step in self.steps]), lines(self.steps)
        return (
            [{"before_header": "NICs", "after_header": "NICs", "before": before, "after": after}]
            if before or after
            else []
        )

    def apply(self) -> None:
        """Carries out every step, or none. Returns once the links have carrier, or have had their time."""
        # Written first, so that whatever a crash leaves is put back in the end.
        self._save(self._meanwhile)
        try:
            self._perform([step for step in self.steps if not _adds_address(step)])
            self._await_carrier()
            self.steps = self._without_unasked(self.steps, self._netlink.links())
            self._save(self._meanwhile)
            additions = list(filter(_adds_address, self.steps))
            arp.check_unused([(step.link, step.after) for step in additions], self._netlink.links())
            self._perform(additions)
            self._await_dad(additions)
        except (NodeError, OSError):
            undo(self.steps, self._earlier, self._records, self._netlink, self._sys_root)
            raise

    def settle(self) -> None:
        """Forgets what has been put back."""
        self._save(self._lasting)

    def _save(self, changes: list[Step]) -> None:
        made = [step for step in changes if not (_adds_address(step) and step.after in self.unasked)]
        if load_changes(self._records) != made:
            save_changes(self._records, made)

    def _without_unasked(self, steps: list[Step], found: list[Link]) -> list[Step]:
        """Returns the steps that need not wait for one of these links to get carrier, and notes the others."""
        dead = {link.name: link for link in found if not arp.has_carrier(link)}
        possible = []
        for step in steps:
            link = dead.get(step.link) if _adds_address(step) else None
            # In IPv6, the kernel itself asks once there is carrier.
            if link and arp.can_probe(link, step.after) and step.after not in self._taken:
                self.unasked.add(step.after)
            elif not (link and links.is_kept(step, self._wanted)):
                possible.append(step)
        return possible

    def _perform(self, steps: list[Step]) -> None:
        for step in steps:
            try:
                links.perform(self._netlink, step, self._sys_root)
            except OSError as error:
                fix = "Correct spec.host or spec.vlan, or the NIC's driver and firmware."
                if step.setting == "vlan" and error.errno == errno.EOPNOTSUPP:
                    fix = "Give the node a kernel with the module 8021q and a NIC that can tag, or remove spec.vlan."
                if step.setting == "vfs" and error.errno in (errno.EROFS, errno.EACCES):
                    fix = "It allows no write below /sys/devices. Reach it as root, with multinic_transport=ansible."
                raise NodeError(f"Cannot {step}: {error.strerror or error}. The NICs are as they were. {fix}") from None

    def _await_carrier(self) -> None:
        were_dead = {link.name for link in self._links if link.admin_up and link.state not in _WORKING}
        awaited = {step.link for step in self.steps if step.setting != "address"} & self._wanted.keys()
        awaited = {name for name in awaited if not were_dead & {name, self._wanted[name].get("parent")}}
        deadline = time.monotonic() + CARRIER_SECONDS
        while time.monotonic() < deadline:
            if all(link.state in _WORKING for link in self._netlink.links() if link.name in awaited):
                return
            time.sleep(0.2)

    def _await_dad(self, additions: list[Step]) -> None:
        """Raises if another machine has one of the IPv6 addresses. The kernel would leave it listed, and unused."""
        numbers = {link.name: link.number for link in self._netlink.links() if link.state in _WORKING}
        added = {(numbers[step.link], step.after): step for step in additions if step.link in numbers}
        deadline = time.monotonic() + DAD_SECONDS
        while time.monotonic() < deadline:
            tentative = {key: failed for key, failed in self._netlink.tentative_addresses().items() if key in added}
            for step in (added[key] for key, failed in tentative.items() if failed):
                raise NodeError(
                    f"Another machine on the link of {step.link} has {step.after.partition('/')[0]} already. The NICs "
                    "are as they were. Add the address to spec.ipam.excludeCIDRs or multinic_reserved_ranges."
                )
            if not tentative:
                return
            time.sleep(0.1)

    def _lowered_with_their_parent(self, steps: list[Step]) -> list[Step]:
        """The kernel would lower the MTU of the host's own VLANs, and never raise it again."""
        mtus = {step.link: step.after for step in steps if step.setting == "mtu"}
        return [
            Step(link.name, "mtu", link.mtu, mtus[self._parent(link)])
            for link in self._links
            if link.name not in mtus and link.mtu > mtus.get(self._parent(link), link.mtu)
        ]

    def _as_found(self) -> Iterator[Step]:
        """A setting that needs no step now is noted too, or a later repair would pass for our first change."""
        missing = links.absent(self._wanted, self._links)
        for link in self._links:
            settings = self._wanted.get(link.name)
            if settings and link.name not in missing:
                yield Step(link.name, "up", True, True)
                if "mtu" in settings:
                    yield Step(link.name, "mtu", settings["mtu"], settings["mtu"])
                if "vfs" in settings:
                    yield Step(link.name, "vfs", settings["vfs"], settings["vfs"])
                yield from (Step(link.name, "address", None, address) for address in settings.get("addresses", ()))

    def _is_wanted(self, step: Step) -> bool:
        settings = self._wanted.get(step.link)
        if step.setting == "mtu":
            return any("mtu" in self._wanted.get(name, ()) for name in (step.link, *self._sources_of_mtu(step.link)))
        if settings and step.setting == "address":
            return step.after in settings.get("addresses", ())
        return settings is not None and (step.setting != "vfs" or "vfs" in settings)

    def _sources_of_mtu(self, name: str) -> Iterator[str]:
        yield from (self._parent(link) for link in self._links if link.name == name)
        with_vfs = (other for other, settings in self._wanted.items() if "vfs" in settings)
        yield from (other for other in with_vfs if name in sysfs.vf_names(self._sys_root, other))

    def _parent(self, link: Link) -> str:
        return next((other.name for other in self._links if other.number == link.parent), "")


def _adds_address(step: Step) -> bool:
    return step.setting == "address" and bool(step.after)


def _value(step: Step) -> str:
    if step.setting == "up":
        return "up" if step.after else "down"
    return f"vlan {step.after[1]} on {step.after[0]}" if step.setting == "vlan" else f"{step.setting} {step.after}"
