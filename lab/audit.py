"""The API server's own account of who asked for what."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from lab.paths import LabError

_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
}


@dataclass(frozen=True)
class Request:
    user: str
    verb: str
    group: str
    # Empty for a request that names no resource, such as /version.
    resource: str
    subresource: str
    namespace: str
    name: str
    code: int
    uri: str
    agent: str

    @property
    def is_write(self) -> bool:
        return self.verb not in ("get", "list", "watch") and "dryRun=" not in self.uri


class AuditLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def flags(self) -> list[str]:
        policy = self.path.with_name("audit-policy.json")
        policy.write_text(json.dumps(_POLICY))
        return [f"--audit-policy-file={policy}", f"--audit-log-path={self.path}", "--audit-log-maxsize=100000"]

    def mark(self) -> int:
        """The present end of the log, for `requests(since=...)`."""
        return self._read(0).rfind(b"\n") + 1

    def requests(self, since: int = 0) -> list[Request]:
        """Each request once, in order, less the API server's own."""
        *lines, _unfinished = self._read(since).split(b"\n")
        # A watch is logged when it starts, and again when it ends.
        events = {event["auditID"]: event for event in map(json.loads, lines)}
        return [
            Request(
                user=event["user"].get("username", ""),
                verb=event["verb"],
                group=(target := event.get("objectRef", {})).get("apiGroup", ""),
                resource=target.get("resource", ""),
                subresource=target.get("subresource", ""),
                namespace=target.get("namespace", ""),
                name=target.get("name", ""),
                code=event.get("responseStatus", {}).get("code", 0),
                uri=event["requestURI"],
                agent=event.get("userAgent", ""),
            )
            for event in events.values()
        ]

    def _read(self, offset: int) -> bytes:
        if not self.path.exists():
            raise LabError("There is no audit log: start the API server with audit=True.")
        with self.path.open("rb") as log:
            log.seek(offset)
            return log.read()
