"""A stand-in for the kubelets, which runs each of our pods' function in its node."""

import threading

from ansible_collections.multinic.gitops.plugins.module_utils import pod_entry, pod_work
from tests.support.node_pods import FILES, PODS, pods_made


def ended(message, code=0):
    return {"terminated": {"exitCode": code, "message": message, "reason": "Error" if code else "Completed"}}


class Kubelets:
    def __init__(self, site):
        self.site = site
        # (node, function) -> the container's state in place of a real answer, or None to delete the pod.
        self.states = {}
        self.most_at_once = 0
        self._lock = threading.Lock()
        site.proxy.after = self._serve

    def run(self, *manifests, **options):
        options = {"transport": "pod", "pod_image": "python:3", "limit": []} | options
        return self.site.run(*manifests, **options)

    def _serve(self, request):
        for pod in pods_made([request]):
            with self._lock:
                live = {found["metadata"]["name"] for found in self.site.api.call("GET", PODS)["items"]}
                self.most_at_once = max(self.most_at_once, len(live))
                if pod["metadata"]["name"] in live:
                    self._start(pod)

    def _start(self, pod):
        api, node = self.site.api, self.site.fabric.nodes[pod["spec"]["nodeName"]]
        (container,), path = pod["spec"]["containers"], f"{PODS}/{pod['metadata']['name']}"
        function = container["command"][-1].partition(".")[2]
        state = self.states.get((node.name, function), ...)
        if state is None:
            api.call("DELETE", f"{path}?gracePeriodSeconds=0")
            return
        if state is ...:
            last_file = pod["spec"]["volumes"][-1]["projected"]["sources"][-1]["configMap"]["name"]
            shared = pod_entry.unpack(*api.call("GET", f"{FILES}/{last_file}")["data"].values())
            shared["places"] |= {name: str(getattr(node, name)) for name in ("conf_dir", "data_dir", "unit_dir")}
            shared["places"]["rt_tables"] = str(node.home / "rt_tables")
            with node.netns.entered():
                value = getattr(pod_work, function)(pod_entry.unpack(*container["args"]), shared)
            state = ended(pod_entry.ANSWER + pod_entry.pack({"value": value}))
        status = {"name": "node", "image": "", "imageID": "", "ready": False, "restartCount": 0, "state": state}
        api.call("PATCH", f"{path}/status", {"status": {"containerStatuses": [status]}})
