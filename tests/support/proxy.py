"""A proxy in front of the real API server, which records requests and fails the ones that a test chooses."""

import itertools
import json
import socket
import struct
import threading
from contextlib import closing
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3


@dataclass
class Request:
    method: str
    path: str
    headers: dict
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


class Proxy:
    def __init__(self, api):
        self.requests = []
        # Each takes a Request. The first may return a Fault.
        self.before = lambda request: None
        self.after = lambda request: None
        self._api = api
        self._pool = urllib3.PoolManager(ca_certs=str(api.certificate), retries=False, timeout=30, maxsize=16)
        handler = type("Handler", (_Handler,), {"proxy": self})
        self._server = _Server(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def writes(self):
        return [request for request in self.requests if request.is_write and not request.is_lease]

    def answer(self, request):
        self.requests.append(request)
        fault = self.before(request)
        if fault is None or fault.after_commit:
            url = self._api.url + request.path
            reply = self._pool.request(request.method, url, body=request.body or None, headers=request.headers)
            self.after(request)
        if fault is None:
            return reply.status, {"Date": reply.headers["Date"]}, reply.data
        return fault.status, fault.headers, fault.body or json.dumps({"kind": "Status", "message": "injected"}).encode()

    def watch(self, request):
        self.requests.append(request)
        url = self._api.url + request.path
        return self._pool.request("GET", url, headers=request.headers, preload_content=False, timeout=90)

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        """Killed clients hang up in mid-request."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        if "watch=true" in self.path:
            self.stream(self.proxy.watch(Request(self.command, self.path, headers, body)))
            return
        status, reply_headers, data = self.proxy.answer(Request(self.command, self.path, headers, body))
        if status is None:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        self.send_response_only(status)
        for name, value in (reply_headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def stream(self, reply):
        self.send_response_only(reply.status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with closing(reply):
            for chunk in itertools.chain(reply.stream(), [b""]):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve
