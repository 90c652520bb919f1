"""Raw JSON requests to the API server, with timeouts and retries."""

from __future__ import annotations

import json
import random
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from ..findings import RunError
from ..kube.objects import Kind, Obj
from .credentials import Endpoint
from .progress import Progress

try:
    import urllib3
    from urllib3.response import HTTPHeaderDict  # type: ignore[attr-defined]
except ImportError:
    # It comes with the Kubernetes client, whose absence is reported before any request.
    pass

ATTEMPTS = 6
FIRST_BACKOFF, LONGEST_WAIT = 0.25, 30.0
PAGE_SIZE = 1000
CREDENTIALS_SECONDS = 1.0
# Kubernetes 1.30.0 to 1.30.3 leave `items` out of an empty list of these.
_MAY_LACK_ITEMS = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
Decoded = TypeVar("Decoded")


class ApiError(Exception):
    """The server answered, and refused."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status


class Client:
    def __init__(
        self,
        endpoint: Endpoint,
        timeout: float,
        sleep: Callable[[float], None] = time.sleep,
        progress: Progress | None = None,
    ) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self._clock_offset = 0.0
        self._credentials: list[tuple[str, str]] = []
        self._credentials_at = float("-inf")
        self.sleep = sleep
        self.progress = progress or Progress()
        self.warnings = endpoint.warnings
        # The seconds of each request that was answered.
        self.latencies: list[float] = []

    def disconnect(self) -> None:
        """Closes the open connections. The next request makes a new one."""
        self._endpoint.pool.clear()

    def now(self) -> int:
        """The API server's time, which every runner shares whatever its own clock says."""
        return int(time.time() + self._clock_offset)

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: dict[str, Any] | None = None,
        content_type: str = "application/json",
        guard: Callable[[], None] | None = None,
    ) -> Obj:
        """`guard` runs before every attempt, and raises to call the request off."""
        return self._request(lambda data: dict(json.loads(data)), method, path, body, query, content_type, guard)

    def text(self, path: str, query: dict[str, Any] | None = None) -> str:
        """An answer that is not JSON, such as a pod's log."""
        return self._request(lambda data: data.decode(errors="replace"), "GET", path, query=query)

    def events(self, kind: Kind, version: str, seconds: int) -> Iterator[Obj]:
        """What happens to the kind after that resourceVersion. Ends early, and quietly, on any fault."""
        query = kind.selectors | {"watch": "true", "resourceVersion": version, "timeoutSeconds": seconds}
        url = f"{self._endpoint.url}{kind.path()}?{urlencode(query)}"
        with suppress(urllib3.exceptions.HTTPError, OSError, ValueError):
            reply = self._endpoint.pool.request(
                "GET", url, headers=self._headers(), timeout=seconds + 10, retries=False, preload_content=False
            )
            with closing(reply):
                yield from map(json.loads, reply if reply.status == 200 else ())

    def _request(
        self,
        decode: Callable[[bytes], Decoded],
        method: str,
        path: str,
        body: Any = None,
        query: dict[str, Any] | None = None,
        content_type: str = "application/json",
        guard: Callable[[], None] | None = None,
    ) -> Decoded:
        url = self._endpoint.url + quote(path) + (f"?{urlencode(query)}" if query else "")
        payload = None if body is None else _encode(body)
        attempt = 0
        while True:
            attempt += 1
            wait = FIRST_BACKOFF * 2 ** (attempt - 1) * random.uniform(1, 1.5)
            if guard:
                guard()
            try:
                reply = self._send(method, url, payload, content_type)
                if 200 <= reply.status < 300:
                    return decode(reply.data)
            except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
                is_untrusted = any(isinstance(cause, ssl.SSLCertVerificationError) for cause in (error, *error.args))
                if attempt == ATTEMPTS or is_untrusted:
                    problem = f"No usable answer from {self._endpoint.url} to {method} {path}: {error}"
                    raise RunError(re.sub(r"//[^/\s]*@", "//", problem)) from None
            else:
                if attempt == ATTEMPTS or not (reply.status == 429 or reply.status >= 500):
                    raise ApiError(reply.status, _message(reply.data))
                asked = reply.headers.get("Retry-After", "")
                wait = max(wait, int(asked)) if asked.isdecimal() else wait
            self.sleep(min(wait, LONGEST_WAIT))

    def get(self, path: str) -> Obj | None:
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list_all(self, kind: Kind, namespace: str = "") -> list[Obj]:
        """Every object of the kind, or an error. Never a part."""
        for _attempt in range(ATTEMPTS - 1):
            try:
                return self._list(kind, namespace)
            except ApiError as error:
                # The token for the next page has expired. Pages of two lists cannot be joined.
                if error.status != 410:
                    raise
        return self._list(kind, namespace)

    def _list(self, kind: Kind, namespace: str) -> list[Obj]:
        objects: list[Obj] = []
        query: dict[str, Any] = {"limit": kind.page_size or PAGE_SIZE, **kind.selectors}
        while True:
            page = self.request("GET", kind.path(namespace), query=query)
            if page.get("kind") != f"{kind.name}List" or not ("items" in page or kind.name in _MAY_LACK_ITEMS):
                raise ApiError(200, f"the answer is not a {kind.name}List")
            items = page.get("items") or ()
            objects += map(kind.transform, items) if kind.transform else items
            self.progress(f"Read {len(objects)} {kind.plural}")
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return objects

    def _headers(self, content_type: str = "application/json") -> Any:
        # Asking for the credentials takes as long as the rest of a request.
        if time.monotonic() - self._credentials_at > CREDENTIALS_SECONDS:
            self._credentials = self._endpoint.headers()
            self._credentials_at = time.monotonic()
        headers = HTTPHeaderDict(self._credentials)
        headers.update({"Accept": "application/json", "Content-Type": content_type, "User-Agent": "multinic.gitops"})
        return headers

    def _send(self, method: str, url: str, payload: bytes | None, content_type: str) -> Any:
        headers, started = self._headers(content_type), time.monotonic()
        timeout = urllib3.Timeout(connect=min(10, self._timeout), read=self._timeout)
        reply = self._endpoint.pool.request(
            method, url, body=payload, headers=headers, timeout=timeout, retries=False, redirect=False
        )
        self.latencies.append(time.monotonic() - started)
        if "Date" in reply.headers:
            self._clock_offset = _seconds_of(reply.headers["Date"]) - time.time()
        return reply


@lru_cache(maxsize=1)
def _seconds_of(date: str) -> float:
    return parsedate_to_datetime(date).timestamp()


def _message(data: bytes) -> str:
    try:
        return str(json.loads(data)["message"])
    except (ValueError, KeyError, TypeError):
        # Not the API server's own words, and a proxy's page may echo the request's headers.
        return "the request failed"


def _encode(body: Any) -> bytes:
    """Returns JSON with Go's escapes: a JSON patch's `test` compares strings as they are spelt."""
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    for character in "<>&\u2028\u2029":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text.encode()
