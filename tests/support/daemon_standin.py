"""A stand-in for upstream's daemon, whose image cannot run here. Written from its documented API and its quirks.

It listens in a node's namespace and changes that node's real routes.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from lab.paths import LabError

PORT = 11000


class DaemonStandIn:
    def __init__(self, node):
        self.node, self.calls, self._names = node, [], node.home / "rt_tables"
        if not self._names.exists():
            self._names.write_text("255\tlocal\n254\tmain\n253\tdefault\n0\tunspec\n")
        with node.netns.entered():
            self._server = HTTPServer(("0.0.0.0", PORT), type("Handler", (_Handler,), {"daemon": self}))
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def interface(self):
        links = [line.split() for line in self.node.netns.ip("route show scope link").splitlines()]
        return [
            {"interfaceName": words[2], "netAddress": words[0], "hostIP": words[-1], "vendor": ""}
            for words in links
            if words[2] != "mgmt0"
        ]

    def addl3(self, request):
        if request["force"]:
            self.deletel3(request)
        table = self._table(request["name"])
        if table is None:
            taken = self._names.read_text().split()
            self._names.write_text(
                self._names.read_text()
                + f"{next(number for number in range(100, 250) if str(number) not in taken)}\t{request['name']}\n"
            )
            return {"success": False, "msg": f"AddRoutesError failed to add table: <nil> ({self._names});"}
        if f"lookup {table} " not in self.node.netns.ip("rule show").replace("\n", " \n"):
            self.node.netns.ip(f"rule add from {request['subnet']} lookup {table}")
        messages = []
        for route in request["routes"]:
            try:
                self.node.netns.ip(f"route add {route['net']} via {route['via']} dev {route['iface']} table {table}")
                messages.append(f"Add route {{Dst: {route['net']}}};")
            except LabError as error:
                messages.append(
                    f"AddRouteError {'file exists' if 'File exists' in str(error) else 'network is unreachable'};"
                )
        return {"success": not any("Error" in message for message in messages), "msg": "".join(messages)}

    def deletel3(self, request):
        table = self._table(request["name"])
        if table is None:
            return {"success": False, "msg": "Failed to get tableID"}
        self.node.netns.ip(f"route flush table {table}", f"rule delete lookup {table}")
        self._names.write_text(self._names.read_text().replace(f"{table}\t{request['name']}\n", ""))
        return {"success": True, "msg": ""}

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _table(self, name):
        return next(
            (line.split()[0] for line in self._names.read_text().splitlines() if line.split()[1:] == [name]), None
        )


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = [json.loads(self.rfile.read(int(self.headers["Content-Length"])))] if self.command == "POST" else []
        self.daemon.calls.append((self.path, *body))
        reply = json.dumps(getattr(self.daemon, self.path[1:])(*body)).encode()
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = serve
