"""One run at a time. The Lease keeps runs apart; preconditions and serials keep state safe when it fails to."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..findings import RunError
from ..kube.conditions import seconds_of, timestamp
from ..kube.kinds import LEASE
from ..kube.objects import Obj, Ref, annotations_of, with_metadata
from ..role import lease_name
from .client import ApiError, Client

DURATION = 40
RENEW_EVERY = 10
RELEASE_ATTEMPTS = 3
# Ends the holder's name while that is a verification, which may last as long as its probes do.
VERIFYING, LONGEST_VERIFICATION = "/verify", 1800


@dataclass(frozen=True)
class Claim:
    ref: Ref
    holder: str
    # The ansible-playbook process, where the steps run in its workers.
    parent: int | None


class Lease:
    def __init__(self, client: Client, claim: Claim) -> None:
        self._client = client
        self._claim = claim
        self._renewed = time.monotonic()
        self._lost: RunError | None = None
        self._annotations: dict[str, str] | None = None
        # The resourceVersion of its last write, unless the answer to that was lost.
        self._version = ""
        # Annotations for the next write: a note from run to run that costs no write of its own.
        self.marks: dict[str, str] = {}

    def mark(self, key: str) -> str:
        """Returns an annotation that an earlier run or step has left on the Lease."""
        if self._annotations is None:
            self._annotations = annotations_of(self._client.get(self._claim.ref.path) or {"metadata": {}})
        return self._annotations.get(key, "")

    def acquire(self, patience: int) -> dict[str, str]:
        """Waits that many seconds for the Lease, and returns the annotations that earlier runs have left on it.

        A run that waits at all also waits out a verification.
        """
        holder, waited, extra = "", 0, 0
        while waited <= patience + extra:
            self._check_parent()
            live = self._client.get(self._claim.ref.path)
            holder = _holder(live)
            if holder == self._claim.holder or ((not holder or self._has_lapsed(live)) and self._write(live, True)):
                return annotations_of(live) if live else {}
            self._client.progress(f"Waiting for another run ({holder}) to end")
            self._client.sleep(1)
            waited += 1
            if patience and holder.endswith(VERIFYING):
                extra = min(extra + 1, LONGEST_VERIFICATION)
        raise RunError(
            f"Another run ({holder or 'unknown'}) still holds {self._claim.ref} after {patience + extra} s. "
            f"Try again later: the Lease of a killed run lapses within {DURATION} s."
        )

    @contextmanager
    def renewing(self) -> Iterator[None]:
        self._renew()
        done = threading.Event()
        thread = threading.Thread(target=self._keep_renewing, args=(done,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def keep(self, is_wanted: Callable[[], bool]) -> None:
        """Renews for ever, through any fault. It never takes back a Lease that is released or is another run's."""
        while True:
            time.sleep(RENEW_EVERY)
            with suppress(ApiError, RunError):
                if is_wanted():
                    self._renew()

    def guard(self) -> None:
        """Raises unless this run may still write."""
        self._check_parent()
        if self._lost:
            raise self._lost
        if time.monotonic() - self._renewed > DURATION:
            raise RunError(f"{self._claim.ref} could not be renewed for {DURATION} s, so the run stopped. Run again.")

    def is_still(self, version: str) -> bool:
        """Returns whether no run has taken the Lease since the release that returned this resourceVersion."""
        return _has_version(self._client.get(self._claim.ref.path), version)

    def retake(self, version: str) -> bool:
        """Takes the Lease only while `is_still` holds, and returns whether it has."""
        live = self._client.get(self._claim.ref.path)
        return _has_version(live, version) and self._write(live, True)

    def release(self) -> str:
        """Returns the resourceVersion with which it has left the Lease, if that is known."""
        # A Lease that cannot be released lapses.
        with suppress(ApiError, RunError):
            # A renewal may come between the reading and the writing.
            for _attempt in range(RELEASE_ATTEMPTS):
                live = self._client.get(self._claim.ref.path)
                if _holder(live) != self._claim.holder:
                    break
                if self._write(live, False):
                    return self._version
        return ""

    def _keep_renewing(self, done: threading.Event) -> None:
        while not done.wait(RENEW_EVERY):
            try:
                self._renew()
            except ApiError:
                continue
            except RunError as error:
                self._lost = error
                return

    def _renew(self) -> None:
        live = self._client.get(self._claim.ref.path)
        if _holder(live) != self._claim.holder or not self._write(live, True):
            raise RunError(
                f"Another run took {self._claim.ref} meanwhile, so this one stopped. Its plan is out of date."
            )

    def _write(self, live: Obj | None, hold: bool) -> bool:
        ref, started = self._claim.ref, time.monotonic()
        now = timestamp(self._client.now()).replace("Z", ".000000Z")
        holder = self._claim.holder if hold else ""
        spec = {"holderIdentity": holder, "leaseDurationSeconds": DURATION, "renewTime": now}
        body = with_metadata(live or LEASE.new(ref.name, ref.namespace), None, self.marks) | {"spec": spec}
        method, path = ("PUT", ref.path) if live else ("POST", LEASE.path(ref.namespace))
        try:
            stored = self._client.request(method, path, body, guard=self._check_parent)
            self._version = stored["metadata"]["resourceVersion"]
        except ApiError as error:
            if error.status != 409:
                raise
            self._version = ""
            # Either another run won, or our own first attempt did and its answer was lost.
            if _holder(self._client.get(ref.path)) != holder:
                return False
        self._renewed, self._annotations = started, annotations_of(body)
        return True

    def _has_lapsed(self, live: Obj | None) -> bool:
        spec = live["spec"] if live else {}
        renewed = seconds_of(spec["renewTime"]) if spec.get("renewTime") else 0
        return bool(self._client.now() > renewed + spec.get("leaseDurationSeconds", DURATION))

    def _check_parent(self) -> None:
        check_parent(self._claim.parent)


def lease_of(role: str, namespace: str) -> Ref:
    return Ref(LEASE, lease_name(role), namespace)


def check_parent(parent: int | None) -> None:
    """Ansible's workers outlive a killed ansible-playbook."""
    if parent is not None and os.getppid() != parent:
        raise RunError("ansible-playbook has ended, so this step stopped.")


def _has_version(live: Obj | None, version: str) -> bool:
    return live is not None and live["metadata"]["resourceVersion"] == version


def _holder(live: Obj | None) -> str:
    return str(live.get("spec", {}).get("holderIdentity") or "") if live else ""
