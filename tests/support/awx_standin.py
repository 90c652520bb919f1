"""A stand-in for AWX's REST API, since AWX cannot run here. It stores what the real awx.awx modules send.

It refuses three things that AWX is known to refuse, and runs nothing.
"""

import itertools
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from dateutil.rrule import rrulestr

ROOT = "/api/v2/"


class AwxStandIn:
    def __init__(self, project):
        self.project, self.objects, self.links = project, defaultdict(dict), defaultdict(list)
        self._ids = itertools.count(1)
        self._server = HTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"awx": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, plural, **fields):
        number = next(self._ids)
        given = {"id": number, "url": f"{ROOT}{plural}/{number}/", "type": plural, "summary_fields": {}}
        self.objects[plural][number] = given | {"scm_revision": ""} | fields
        return self.objects[plural][number]

    def named(self, plural, name):
        (found,) = (one for one in self.objects[plural].values() if one["name"] == name)
        return found

    def answer(self, method, path, query, body):
        plural, *rest = path.removeprefix(ROOT).strip("/").split("/")
        plural = plural.removeprefix("unified_")
        if method == "GET":
            found = self.links[path] if rest else self.objects[plural].values()
            results = [one for one in found if all(str(one.get(key)) == value for key, value in query)]
            return 200, {"count": len(results), "next": None, "results": results}
        if len(rest) == 2:
            self.links[path].append(self.objects[rest[1]][body["id"]])
            return 204, None
        if refusal := self._refusal(plural, body):
            return 400, {"__all__": [refusal]}
        if rest:
            self.objects[plural][int(rest[0])].update(body)
            return 200, self.objects[plural][int(rest[0])]
        return 201, self.add(plural, **body)

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _refusal(self, plural, body):
        if plural == "job_templates" and not (self.project / body["playbook"]).is_file():
            return "The playbook is not in the project."
        if plural == "schedules":
            template = self.objects["job_templates"][body["unified_job_template"]]
            if body.get("extra_data") and not template.get("ask_variables_on_launch"):
                return "The template takes no variables at launch."
            if not re.match(r"DTSTART:\w+Z RRULE:(?!.*SECONDLY).*INTERVAL=", body["rrule"]):
                return "The rule needs DTSTART and INTERVAL."
            rrulestr(body["rrule"])
        return None


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.awx.answer(self.command, url.path, parse_qsl(url.query), json.loads(body or "{}"))
        self.send_response_only(status)
        self.send_header("X-API-Product-Name", "AWX")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode() if reply else b"")

    do_GET = do_POST = do_PATCH = serve
