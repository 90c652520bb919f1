"""A real API server, the stand-in for the cloud, and the eni role between them through the real SDK."""

import json
import os

from ansible_collections.multinic.gitops.plugins.plugin_utils.eni.steps.run import converge
from lab.cloud import account
from lab.cloud.server import CloudStandIn
from tests.support.cluster import wait_until
from tests.support.proxy import no_hook

os.environ["ALIBABA_CLOUD_ECS_METADATA_DISABLED"] = "true"

API = "/apis/network.alibabacloud.com/v1beta1"
K = "k8s.aliyun.com/"
OURS = {"ack.aliyun.com": account.CLUSTER, "creator": "terway-controller"}
NEVER = {"type": "Fixed", "releaseStrategy": "Never"}
HOUR = {"type": "Fixed", "releaseStrategy": "TTL", "releaseAfter": "1h"}
QUICK = {"poll_interval": 0.01, "backoff": 0.001, "read_rate": 1000, "write_rate": 1000, "admission": False}


def network(interface="eth0", vswitches=("vsw-a1", "vsw-b1"), **fields):
    return {"interface": interface, "vSwitchOptions": list(vswitches), "securityGroupIDs": ["sg-1"], **fields}


def networking(name, vswitches=("vsw-a1", "vsw-b1"), **spec):
    return {
        "apiVersion": "network.alibabacloud.com/v1beta1",
        "kind": "PodNetworking",
        "metadata": {"name": name},
        "spec": {"vSwitchOptions": list(vswitches), "securityGroupIDs": ["sg-1"], **spec},
    }


def owned_by(kind):
    return [{"apiVersion": "apps/v1", "kind": kind, "name": "owner", "uid": "1"}]


class EniSite:
    """Nodes a and a2 have trunks in zone-a, b has one in zone-b, and x takes exclusive interfaces in zone-a."""

    def __init__(self, cluster):
        self.cluster, self.api = cluster, cluster.api
        self.region = account.small_region()
        self.cloud = CloudStandIn(self.region)
        self._configs = []
        self.options = account.variables(self.cloud.url)
        for name, vswitch in (("a", "vsw-a1"), ("a2", "vsw-a1"), ("b", "vsw-b1"), ("x", "vsw-a1")):
            self.add_node(name, vswitch, trunk=name != "x")

    def add_node(self, name, vswitch="vsw-a1", **options):
        self.api.call("POST", "/api/v1/nodes", account.add_node(self.region, name, vswitch, **options))

    def run(self, *manifests, **options):
        return self.cluster.run("eni", converge, *manifests, **(self.options | QUICK | options))

    def converge(self, *manifests, **options):
        """A run that must succeed, and leave nothing for the next, in the cluster or in the cloud."""
        result = self.run(*manifests, **options)
        assert result.failures == ""
        written = len(self.cloud.writes())
        again = self.run(*manifests, **options)
        assert (again.writes, again.failures, self.cloud.writes()[written:]) == ([], "", [])
        return result

    def add_pod(self, name, *networks, node="a", annotations=None, **metadata):
        """As admission leaves it, and the scheduler."""
        written = json.dumps({"podNetworks": list(networks or [network()])})
        marks = {K + "pod-eni": "true", K + "pod-networks": written, "multinic.fms.io/eni-rendered": "true"}
        pod = {
            "metadata": {"name": name, "annotations": marks if annotations is None else annotations, **metadata},
            "spec": {"nodeName": node, "containers": [{"name": "main", "image": "none"}]},
        }
        return self.api.call("POST", "/api/v1/namespaces/default/pods", pod)

    def remove_pod(self, name):
        self.api.call("DELETE", f"/api/v1/namespaces/default/pods/{name}?gracePeriodSeconds=0")

    def path(self, name):
        return f"{API}/namespaces/default/podenis/{name}"

    def record(self, name):
        return self.api.call("GET", self.path(name))

    def phase(self, name):
        return (self.record(name) or {}).get("status", {}).get("phase")

    def add_record(self, name, allocations, status, **metadata):
        """As someone else wrote it."""
        body = {"apiVersion": API[6:], "kind": "PodENI", "metadata": {"name": name, **metadata}}
        self.api.call("POST", self.path("")[:-1], body | {"spec": {"zone": "zone-a", "allocations": allocations}})
        self.api.call("PATCH", f"{self.path(name)}/status", {"status": status})

    def add_held(self, kind, name, *finalizers, deleted=True, **body):
        """One of Terway's Node records or NetworkInterfaces. Returns its path."""
        path, metadata = f"{API}/{kind.lower()}s", {"name": name, "finalizers": list(finalizers)}
        self.api.call("POST", path, {"apiVersion": API[6:], "kind": kind, "metadata": metadata, **body})
        if deleted:
            self.api.call("DELETE", f"{path}/{name}")
        return f"{path}/{name}"

    def interfaces(self):
        """All but the nodes' own."""
        with self.cloud.lock:
            self.region.settle()
            return {
                name: eni.body for name, eni in self.region.enis.items() if eni.body["Type"] in ("Secondary", "Member")
            }

    def actions(self):
        return [call.action.removesuffix("NetworkInterface") for call in self.cloud.writes()]

    def served(self, name):
        """What Terway's node agent demands before it starts the pod, checked against the cloud. The allocations."""
        pod, record = self.api.call("GET", f"/api/v1/namespaces/default/pods/{name}"), self.record(name)
        node = self.api.call("GET", f"/api/v1/nodes/{pod['spec']['nodeName']}")
        status, trunk = record["status"], node["metadata"].get("annotations", {}).get(K + "trunk-on")
        assert (status["phase"], status.get("trunkENIID"), status.get("msg")) == ("Bind", trunk, None)
        assert "deletionTimestamp" not in record["metadata"]
        assert record["metadata"]["annotations"][K + "pod-uid"] == pod["metadata"]["uid"]
        assert record["metadata"]["labels"][K + "node"] == node["metadata"]["name"]
        assert record["spec"]["allocations"]
        for allocation in record["spec"]["allocations"]:
            real, info = self.interfaces()[allocation["eni"]["id"]], status["eniInfos"][allocation["eni"]["id"]]
            attachment = real["Attachment"]
            assert (real["Status"], attachment.get("TrunkNetworkInterfaceId")) == ("InUse", trunk)
            assert (
                (real["InstanceId"] or attachment["InstanceId"])
                == status["instanceID"]
                == f"i-{pod['spec']['nodeName']}"
            )
            assert (allocation["ipv4"], allocation["eni"]["mac"]) == (real["PrivateIpAddress"], real["MacAddress"])
            assert allocation["ipv4CIDR"] == self.region.vswitches[real["VSwitchId"]].cidr
            assert (info.get("vid"), info["type"]) == (attachment.get("DeviceIndex"), real["Type"])
        return record["spec"]["allocations"]

    def close(self):
        self.cloud.close()
        self.cluster.proxy.before = self.cluster.proxy.after = no_hook
        self.api.call("DELETE", "/api/v1/namespaces/default/pods?gracePeriodSeconds=0")
        for path in (self.path("")[:-1], f"{API}/networkinterfaces", f"{API}/podnetworkings", f"{API}/nodes"):
            for left in (self.api.call("DELETE", path) or {}).get("items") or ():
                self.api.call("PATCH", f"{path}/{left['metadata']['name']}", {"metadata": {"finalizers": None}})
        self.api.call("DELETE", "/api/v1/nodes")
        for name in {"eni-config", *self._configs}:
            self.api.call("DELETE", f"/api/v1/namespaces/kube-system/configmaps/{name}")
        self.free_lease()

    def free_lease(self):
        self.api.call("DELETE", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/multinic-gitops-eni")

    def set_agent_config(self, name="eni-config", **config):
        self.set_config_map(name, {"eni_conf": json.dumps(config)})

    def set_config_map(self, name, data):
        self._configs.append(name)
        body = {"metadata": {"name": name}, "data": data}
        self.api.call("POST", "/api/v1/namespaces/kube-system/configmaps", body)

    def wait_for_phase(self, name, phase):
        wait_until(lambda: self.phase(name) == phase)
