"""A small account on the stand-in, with the cluster's Nodes and the role's variables that go with it."""

from __future__ import annotations

from lab.cloud.region import REGION, VPC, Obj, Region, VSwitch
from lab.cloud.server import KEY_ID, KEY_SECRET

CLUSTER, INSTANCE_TYPE = "c-lab", "ecs.lab.large"


def small_region() -> Region:
    region = Region(security_groups={"sg-1", "sg-2"})
    for number, name in enumerate(("a1", "a2", "b1"), 1):
        region.vswitches[f"vsw-{name}"] = VSwitch(
            f"zone-{name[0]}", f"10.{number}.0.0/20", 4000, f"2001:db8:{number}::/64"
        )
    region.add_instance_type(INSTANCE_TYPE, adapters=4, members=60)
    return region


def add_node(region: Region, name: str, vswitch: str, trunk: bool = True, instance_type: str = INSTANCE_TYPE) -> Obj:
    """Starts an instance, and returns its Node as the cloud's controller and Terway's agent would have marked it."""
    trunk_id = region.add_instance(f"i-{name}", instance_type, vswitch, trunk)
    labels = {
        "topology.kubernetes.io/zone": region.vswitches[vswitch].zone,
        "node.kubernetes.io/instance-type": instance_type,
    }
    labels |= {} if trunk else {"k8s.aliyun.com/exclusive-mode-eni-type": "eniOnly"}
    annotations = {"k8s.aliyun.com/trunk-on": trunk_id} if trunk else {}
    return {
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {"providerID": f"{REGION}.i-{name}"},
    }


def variables(url: str) -> Obj:
    """Without their prefix. The keys are explicit, and nothing can reach past loopback."""
    return {
        "region": REGION,
        "cluster_id": CLUSTER,
        "vpc_id": VPC,
        "access_key_id": KEY_ID,
        "access_key_secret": KEY_SECRET,
        "ecs_endpoint": url,
        "vpc_endpoint": url,
        "metadata_url": url,
    }
