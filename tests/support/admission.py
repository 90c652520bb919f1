"""Pods as the API server admits them."""

import json
import secrets

from lab.paths import LabError
from tests.support.cluster import wait_until

NETWORKS = "k8s.v1.cni.cncf.io/networks"
POLICIES = "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies"
MUTATING = f"{POLICIES}/multinic-gitops-networks"
TENANTS = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/multinic-gitops-tenants"


def pod(networks, namespace="default", marks=None, **spec):
    annotations = ({} if networks is None else {NETWORKS: networks}) | (marks or {})
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "worker", "namespace": namespace} | ({"annotations": annotations} if annotations else {}),
        "spec": {"containers": [{"name": "main", "image": "none"}]} | spec,
    }


def admit(api, manifest):
    """The pod that would be stored, or the reason for which it is denied."""
    try:
        return api.call("POST", f"/api/v1/namespaces/{manifest['metadata']['namespace']}/pods?dryRun=All", manifest)
    except LabError as error:
        text = str(error)
        return json.loads(text[text.index("{") :])["message"].rpartition("denied request: ")[2]


def annotation(api, networks, namespace="default"):
    answer = admit(api, pod(networks, namespace))
    return answer if isinstance(answer, str) else answer["metadata"]["annotations"][NETWORKS]


def await_validating_policies(api):
    """Returns once the API server enforces the policies as they are stored now, which it shows by a later one."""
    name, root = f"marker-{secrets.token_hex(4)}", "/apis/admissionregistration.k8s.io/v1/validatingadmission"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    validation = {"expression": f"object.metadata.name != '{name}'", "message": name}
    specs = {
        "policies": {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]},
        "policybindings": {"policyName": name, "validationActions": ["Deny"]},
    }
    for plural, spec in specs.items():
        api.call("POST", root + plural, {"metadata": {"name": name}, "spec": spec})
    wait_until(lambda: admit(api, pod(None) | {"metadata": {"name": name, "namespace": "default"}}) == name)
    for plural in specs:
        api.call("DELETE", f"{root}{plural}/{name}")
