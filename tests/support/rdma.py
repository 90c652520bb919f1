"""A network that opts in to the RDMA device plugin, and where the plugin's objects are."""

import json

from tests.support.builders import network

HOME, LAYOUT = "multinic-gitops-rdma", "multinic.fms.io/rdma-layout"
DAEMON_SETS = f"/apis/apps/v1/namespaces/{HOME}/daemonsets"
CONFIG_MAPS = f"/api/v1/namespaces/{HOME}/configmaps"
RAILS = [{"name": f"rail{n}", "supernet": f"10.0.{n + 1}.0/24", "resourceName": f"rdma/rail{n}"} for n in (0, 1)]


def rdma_network(settings=None, **fields):
    return network(**{"rails": RAILS, "rdmaDevicePlugin": {"enabled": True, **(settings or {})}} | fields)


def offer(site, node, *resources, amount="63"):
    """What a kubelet reports once a device plugin has registered. After the plugin has gone, the amount is 0."""
    amounts = dict.fromkeys(resources, amount)
    site.api.call("PATCH", f"/api/v1/nodes/{node}/status", {"status": {"capacity": amounts, "allocatable": amounts}})


def served_by(nodes, daemon_sets, get_config_map):
    """Node -> resource -> NICs, found as the scheduler, the kubelet and the plugin would."""
    found, pods = {}, [one["spec"]["template"]["spec"] for one in daemon_sets]
    for node in nodes:
        labels = node["metadata"].get("labels") or {}
        for pod in (pod for pod in pods if pod["nodeSelector"].items() <= labels.items()):
            assert node["metadata"]["name"] not in found
            mounts = {mount["mountPath"]: mount["name"] for mount in pod["containers"][0]["volumeMounts"]}
            volume = next(one for one in pod["volumes"] if one["name"] == mounts["/k8s-rdma-shared-dev-plugin"])
            data = get_config_map(volume["configMap"]["name"])["data"]
            found[node["metadata"]["name"]] = {
                f"{entry['resourcePrefix']}/{entry['resourceName']}": entry["selectors"]["ifNames"]
                for entry in json.loads(data["config.json"])["configList"]
            }
    return found
