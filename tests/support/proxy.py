"""A proxy in front of the real API server, which records requests and fails the ones that a test chooses.

It relays bytes as they are. With the standard library's server and client, it cost as much as the runs that it served.
"""

import json
import select
import socket
import ssl
import struct
import threading
from collections import deque
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from socketserver import BaseRequestHandler, ThreadingTCPServer
from types import SimpleNamespace
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

import httptools

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.credentials import connect
from lab.apiserver import ApiServer

LONGEST_SILENCE = 90


@dataclass
class Request:
    method: str
    path: str
    body: bytes

    @property
    def is_write(self):
        return self.method != "GET"

    @property
    def is_lease(self):
        return "/leases" in self.path


@dataclass
class Fault:
    # Without a status, the connection is reset.
    status: int | None = None
    headers: dict = field(default_factory=dict)
    body: bytes | None = None
    # The server carries the request out, and only its answer is replaced.
    after_commit: bool = False

    def encode(self):
        body = self.body or json.dumps({"kind": "Status", "message": "injected"}).encode()
        headers = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        return f"HTTP/1.1 {self.status} Injected\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


def no_hook(_request):
    return None


class Proxy:
    def __init__(self, api):
        self.requests = []
        # Each takes a Request. The first may return a Fault.
        self.before = self.after = no_hook
        self._upstream = _Upstream.of(api)
        self._servers = []
        self.url = self.listen()

    def listen(self, netns=None):
        """On this network namespace's loopback, or on another's. Returns the URL."""
        # Only the socket is made in there. The threads stay where they can reach the API server.
        with netns.entered() if netns else nullcontext():
            server = _Server(("127.0.0.1", 0), type("Handler", (_Handler,), {"proxy": self}))
        self._servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_address[1]}"

    def endpoint(self, token):
        """For a Client in this process."""
        endpoint = connect({"host": self.url, "api_key": token})
        return replace(endpoint, pool=_Shortcut(self, self._upstream, endpoint.pool))

    def writes(self):
        return [request for request in self.requests if request.is_write and not request.is_lease]

    def serve(self, client):
        """One request."""
        message = _Message(httptools.HttpRequestParser)
        sent = b"".join(message.read(client))
        request = Request(message.parser.get_method().decode(), message.url.decode(), message.body)
        self.requests.append(request)
        if "watch=true" in request.path:
            for part in self._upstream.exchange(sent):
                client.sendall(part)
            return
        fault = self.before(request)
        if fault is None or fault.after_commit:
            answer = b"".join(self._upstream.exchange(sent))
            self.after(request)
        if fault and fault.status is None:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            raise ConnectionResetError
        client.sendall(fault.encode() if fault else answer)

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()


class _Shortcut:
    """A connection pool that saves the cost of urllib3 and the proxy's socket while no hook is set."""

    def __init__(self, proxy, upstream, pool):
        self._proxy, self._upstream, self._pool, self.clear = proxy, upstream, pool, pool.clear

    def request(self, method, url, headers, body=None, **options):
        if (self._proxy.before, self._proxy.after) != (no_hook, no_hook) or "watch=true" in url:
            return self._pool.request(method, url, headers=headers, body=body, **options)
        request = Request(method, url.removeprefix(self._proxy.url), body or b"")
        self._proxy.requests.append(request)
        return self._upstream.send(method, request.path, headers, request.body)


class QuickServer(ApiServer):
    """Once it is up, the tests' own requests skip urllib3 too."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._send = _Upstream.of(self).send


class _Message:
    """One request or response. Its parser calls the `on_` methods."""

    def __init__(self, parser):
        self.parser, self.url, self.body, self.is_complete = parser(self), b"", b"", False
        self.headers = {}

    def read(self, connection):
        while not self.is_complete:
            part = connection.recv(1 << 16)
            if not part:
                raise ConnectionResetError
            self.parser.feed_data(part)
            yield part

    def on_url(self, part):
        self.url += part

    def on_header(self, name, value):
        self.headers[name.decode()] = value.decode()

    def on_body(self, part):
        self.body += part

    def on_message_complete(self):
        self.is_complete = True


class _Upstream:
    """Connections to one API server, which all its proxies share."""

    _known = WeakKeyDictionary()  # noqa: RUF012

    def __init__(self, api):
        self._url = urlsplit(api.url)
        self._tls = ssl.create_default_context(cafile=api.certificate)
        self._idle = deque()

    @classmethod
    def of(cls, api):
        if api not in cls._known:
            cls._known[api] = cls(api)
        return cls._known[api]

    def send(self, method, path, headers, body):
        """Returns as much of urllib3's response as its callers read."""
        body, answer = body or b"", _Message(httptools.HttpResponseParser)
        fields = (*headers.items(), ("Host", "localhost"), ("Content-Length", len(body)))
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields)
        for _part in self.exchange(f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode() + body, answer):
            pass
        return SimpleNamespace(status=answer.parser.get_status_code(), headers=answer.headers, data=answer.body)

    def exchange(self, request, answer=None):
        """The answer, part by part."""
        connection = self._connection()
        try:
            connection.sendall(request)
            yield from (answer or _Message(httptools.HttpResponseParser)).read(connection)
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)

    def _connection(self):
        with suppress(IndexError):
            while _has_hung_up(connection := self._idle.pop()):
                connection.close()
            return connection
        plain = socket.create_connection((self._url.hostname, self._url.port), LONGEST_SILENCE)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return self._tls.wrap_socket(plain, server_hostname=self._url.hostname)


def _has_hung_up(idle):
    poller = select.poll()
    poller.register(idle, select.POLLIN)
    return bool(poller.poll(0))


class _Server(ThreadingTCPServer):
    request_queue_size = 64
    daemon_threads = True


class _Handler(BaseRequestHandler):
    def handle(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        # Until the client hangs up, which a killed one does in mid-request.
        with suppress(OSError):
            while True:
                self.proxy.serve(self.request)
