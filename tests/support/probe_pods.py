"""A stand-in for the kubelets that also runs the probes' pods: each server as a process in its node's namespace."""

import json
import subprocess
import sys

from ansible_collections.multinic.gitops.plugins.module_utils import pod_entry, probe_server
from ansible_collections.multinic.gitops.plugins.module_utils.records import NodeError
from lab.paths import CNI_PLUGINS, COLLECTIONS
from tests.support.kubelet_standin import Kubelets, ended
from tests.support.node_pods import FILES, PODS

_SERVE = f"import json, sys; from {probe_server.__name__} import serve; serve({{}}, json.loads(sys.argv[1]))"


def in_state(state):
    status = {"name": "node", "image": "", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    return {"status": {"containerStatuses": [status]}}


class ProbeKubelets(Kubelets):
    def __init__(self, site):
        super().__init__(site)
        self.servers = {}
        # Nodes on which the probe's own pod never starts, each with what its kubelet reports.
        self.without_server = {}
        # A lab node has no kubelet or PCIe tree of its own.
        self.states |= {(name, "machine"): ended("No such device", 1) for name in site.fabric.nodes}

    def verify(self, **options):
        return self.site.verify(**{"transport": "pod", "pod_image": "python:3", "limit": []} | options)

    def close(self):
        for server in self.servers.values():
            server.kill()
            server.wait()

    def _start(self, pod):
        (container,), node = pod["spec"]["containers"], self.site.fabric.nodes[pod["spec"]["nodeName"]]
        if not container["command"][-1].startswith("probe_server."):
            super()._start(pod)
            return
        last_file = pod["spec"]["volumes"][-1]["projected"]["sources"][-1]["configMap"]["name"]
        shared = pod_entry.unpack(*self.site.api.call("GET", f"{FILES}/{last_file}")["data"].values())
        places = {"conf_dir": node.conf_dir, "data_dir": node.data_dir, "bin_dir": CNI_PLUGINS}
        shared["places"] = {name: str(path) for name, path in (places | {"rt_tables": node.home / "rt_tables"}).items()}
        if container["command"][-1] == "probe_server.ask":
            self._answer(pod, pod_entry.unpack(*container["args"]), shared)
        elif node.name in self.without_server:
            self.site.api.call("PATCH", f"{PODS}/{pod['metadata']['name']}/status", self.without_server[node.name])
        else:
            # The container runtime would.
            node.data_dir.mkdir(parents=True, exist_ok=True)
            with node.netns.entered():
                command = [sys.executable, "-c", _SERVE, json.dumps(shared)]
                self.servers[pod["metadata"]["name"]] = subprocess.Popen(command, cwd=COLLECTIONS)
            self.report(pod["metadata"]["name"], {"running": {}})

    def report(self, name, state):
        self.site.api.call("PATCH", f"{PODS}/{name}/status", in_state(state))

    def _answer(self, pod, request, shared):
        try:
            answer = {"value": probe_server.ask(request, shared)}
        except NodeError as error:
            answer = {"error": str(error)}
        self.report(pod["metadata"]["name"], ended(pod_entry.ANSWER + pod_entry.pack(answer)))
