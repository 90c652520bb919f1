"""One API server for many test modules, none of which may see what another has left on it."""

import itertools
import os
import warnings
from contextlib import contextmanager

from lab.paths import RUNTIME
from tests.support.proxy import QuickServer

# The server makes these by itself, or they steer nothing.
_IGNORED = {"events", "componentstatuses", "flowschemas", "prioritylevelconfigurations", "ipaddresses", "servicecidrs"}
# Nearly every run would install them again.
_OUR_CRDS = ".multinic.fms.io"


class SharedServer:
    def __init__(self):
        self._server, self._pristine, self._serial = None, set(), itertools.count()

    @contextmanager
    def lent(self):
        """Starting a server costs seconds, so it is replaced only after a module that has left something behind."""
        if self._server is None:
            self._start()
        yield self._server
        if left := self._objects() - self._pristine:
            warnings.warn(f"The API server is replaced, because a module has left {sorted(left)[:5]}.", stacklevel=1)
            self.close()

    def close(self):
        if self._server:
            self._server.close()
        self._server = None

    def _start(self):
        # The administrator is exempt from flow control, and would only pay for its bookkeeping.
        flags = ["--enable-priority-and-fairness=false"]
        # A deleted policy lives on for a second, and would change the next test's pods. `cluster` has such policies.
        home = RUNTIME / f"api-{os.getpid()}-{next(self._serial)}"
        self._server = QuickServer(home, mutating_policies=False, flags=flags)
        self._server.install_nad_crd()
        self._pristine = self._objects()

    def _objects(self):
        call, found = self._server.call, set()
        groups = [f"/apis/{group['preferredVersion']['groupVersion']}" for group in call("GET", "/apis")["groups"]]
        for group in ("/api/v1", *groups):
            for resource in (call("GET", group) or {"resources": []})["resources"]:
                if "list" in resource["verbs"] and resource["name"] not in _IGNORED:
                    items = (call("GET", f"{group}/{resource['name']}") or {}).get("items") or ()
                    found |= {
                        (resource["name"], one["metadata"].get("namespace", ""), one["metadata"]["name"])
                        for one in items
                    }
        return {one for one in found if not _is_ours(*one)}


def _is_ours(plural, _namespace, name):
    return plural in ("customresourcedefinitions", "apiservices") and name.endswith(_OUR_CRDS)
