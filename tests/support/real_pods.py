"""A stand-in for the scheduler, the kubelets and Multus, for the pods of multinic_verify_pods.

It sends no packet: every ping and transfer passes. test_verify_in_full_lab.py has real pods.
"""

import json
from ipaddress import ip_network

from ansible_collections.multinic.gitops.plugins.module_utils import pod_entry
from ansible_collections.multinic.gitops.plugins.module_utils.contract import PINGS
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.pod_plan import REQUEST_PREFIX
from tests.support.kubelet_standin import ended

PODS = "/api/v1/namespaces/default/pods"
IMAGE = "perftest:1"
WITH_PODS = {"verify_pods": True, "pod_image": IMAGE}


class RealPods:
    """For a network named train, with one rail. Only IMAGE can be pulled."""

    def __init__(self, site):
        self.site = site
        # Nodes whose devices other pods have.
        self.full = set()
        site.proxy.after = self._serve

    def _serve(self, request):
        if (request.method, request.path) == ("POST", PODS):
            self._start(json.loads(request.body))
        elif request.method == "PATCH" and request.path.startswith(f"{PODS}/"):
            ((key, text),) = json.loads(request.body)["metadata"]["annotations"].items()
            self._answer(request.path.partition("?")[0], key.removeprefix(REQUEST_PREFIX), pod_entry.unpack(text))

    def _start(self, pod):
        spec, path = pod["spec"], f"{PODS}/{pod['metadata']['name']}"
        node = spec.get("nodeName") or next(name for name in self.site.fabric.nodes if name in str(spec["affinity"]))
        if node in self.full:
            condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
            self.site.api.call("PATCH", f"{path}/status", {"status": {"conditions": [condition]}})
            return
        status = [{"name": "default/train-0", "ips": [str(ip_network(self.site.blocks()[0, node])[9])]}]
        self.site.annotate(path, "k8s.v1.cni.cncf.io/network-status", json.dumps(status))
        is_pulled = spec["containers"][0]["image"] == IMAGE
        self._report(path, 0, {"running": {}} if is_pulled else {"waiting": {"reason": "ImagePullBackOff"}})

    def _answer(self, path, subject, request):
        if subject == PINGS:
            value = {
                "mtus": dict.fromkeys(request["addresses"], 1500),
                "times": [[0.1, 0.1]] * len(request["targets"]),
                "rdma": {rail: {"device": "mlx5_0"} for rail in request["rdma"]},
            }
        else:
            rate = 100_000 if request["job"]["is_timed"] else None
            value = {"transfers": [send | {"mbps": rate} for send in request["job"]["sends"]]}
        self._report(path, int(subject != PINGS), ended(pod_entry.ANSWER + pod_entry.pack({"value": value})))

    def _report(self, path, place, state):
        pod = self.site.api.call("GET", path)
        status = {"name": pod["spec"]["initContainers"][place]["name"], "state": state}
        status |= {"image": "", "imageID": "", "ready": False, "restartCount": 0}
        statuses = [*pod["status"].get("initContainerStatuses", [])[:place], status]
        self.site.api.call("PATCH", f"{path}/status", {"status": {"initContainerStatuses": statuses}})
