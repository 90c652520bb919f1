"""Which release of a vendor's program an image holds, and so which flags and config keys it may be given."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..findings import Refusal
from ..kube.objects import Obj, annotations_of, with_metadata

# On a DaemonSet: an image that names no release, then the flags with which its pods were seen ready.
PROVEN_FLAGS = "multinic.fms.io/proven-flags"
# A tag without a patch number follows the newest build of its branch, which OpenShift numbers so.
_NEWEST_PATCH = 999
_VERSION = re.compile(r"v?([0-9]{1,9})\.([0-9]{1,9})(?:\.([0-9]{1,9}))?([-+].*)?")

Version = tuple[int, int, int]


@dataclass(frozen=True)
class Program:
    name: str
    # Oldest first: a release, and what it takes of the options that not every release has. A row holds until the next.
    releases: Mapping[str, set[str]]

    @property
    def oldest(self) -> str:
        return next(iter(self.releases))

    def takes(self, version: Version) -> set[str] | None:
        """Returns None for a release that is too old."""
        reached = [options for first, options in self.releases.items() if _numbers(first) <= version]
        return reached[-1] if reached else None

    def next_with(self, option: str, version: Version) -> str:
        """Returns the first later release that takes the option, or nothing."""
        later = (first for first, options in self.releases.items() if _numbers(first) > version and option in options)
        return next(later, "").removesuffix(f".{_NEWEST_PATCH}")


@dataclass(frozen=True)
class Release:
    """What is known of the program in an image."""

    # Empty where nothing tells.
    version: str
    # What every release that it may be takes, and what any of them does.
    takes: frozenset[str]
    may_take: frozenset[str]
    # Where the image is given, and how to name its release.
    source: str
    how_to_name: str
    program: Program | None = None

    def require(self, option: str, setting: str, without: str = "Remove the setting") -> None:
        """Refuses a setting, such as "spec.driver", unless the image is sure to take the option that it needs."""
        if option in self.takes:
            return
        if not self.program:
            raise Refusal(
                f"{setting} needs {option}, which not every release has. Which release is {self.source}? "
                f"{self.how_to_name}"
            )
        later = self.program.next_with(option, _numbers(self.version))
        fix = f"{without}, or use release {later}." if later else f"{without}."
        raise Refusal(f"{setting} needs {option}, and {self.source} is release {self.version}, which lacks it. {fix}")


def repository_of(image: str) -> str:
    return re.sub(r"(:[^:/@]*)?(@.*)?$", "", image, count=1)


def tag_of(image: str) -> str:
    return image.partition("@")[0].removeprefix(repository_of(image)).removeprefix(":")


def version_of(tag: str) -> Version | None:
    """Returns None for a tag such as latest."""
    return _numbers(tag) if _VERSION.fullmatch(tag) else None


def known_release(program: Program, tag: str, source: str, how_to_name: str) -> Release:
    """Returns the release of a tag that is a version, and refuses one that is too old."""
    options = program.takes(_numbers(tag))
    if options is None:
        raise Refusal(
            f"{source} is release {tag} of {program.name}. Use {program.oldest} or later. {how_to_name}".strip()
        )
    return Release(tag, frozenset(options), frozenset(options), source, how_to_name, program)


def unknown_release(programs: Iterable[Program], proven: set[str], source: str, how_to_name: str) -> Release:
    """Returns what holds for every release of the programs that takes the `proven` options."""
    rows = [options for program in programs for options in program.releases.values()]
    shown = proven & set().union(*rows)
    possible = [options for options in rows if shown <= options] or rows
    return Release("", frozenset(set.intersection(*possible)), frozenset(set.union(*possible)), source, how_to_name)


def proven_flags(daemon_sets: Iterable[Obj], image: str) -> set[str]:
    """Returns the flags, with and without their values, with which pods of the image have been ready."""
    flags: set[str] = set()
    for daemon_set in daemon_sets:
        recorded, _space, words = annotations_of(daemon_set).get(PROVEN_FLAGS, "").partition(" ")
        if recorded == image:
            flags.update(words.split())
        container = daemon_set["spec"]["template"]["spec"]["containers"][0]
        if container.get("image") == image and has_ready_current_pod(daemon_set):
            for argument in container.get("args", ()):
                flags.update([argument, *re.split("[=,]", argument)])
    return flags


def with_proof(daemon_set: Obj, image: str, release: Release, proven: set[str]) -> Obj:
    """Records the proof on the DaemonSet, because during its next rollout no ready pod would give it."""
    flags = sorted(proven & release.takes)
    return with_metadata(daemon_set, None, {PROVEN_FLAGS: " ".join([image, *flags])}) if flags else daemon_set


def has_ready_current_pod(daemon_set: Obj) -> bool:
    status = daemon_set.get("status", {})
    outdated = status.get("desiredNumberScheduled", 0) - status.get("updatedNumberScheduled", 0)
    is_current = status.get("observedGeneration", 0) >= daemon_set["metadata"].get("generation", 1)
    return bool(is_current and status.get("numberReady", 0) > outdated)


def _numbers(tag: str) -> Version:
    major, minor, patch, _suffix = _VERSION.findall(tag)[0]
    return int(major), int(minor), int(patch or _NEWEST_PATCH)
