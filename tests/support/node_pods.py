"""Runs of the main role through the pod transport, and what they leave behind."""

import json

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import run as steps

NAMESPACE = "multinic-gitops-nodes"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
FILES = f"/api/v1/namespaces/{NAMESPACE}/configmaps"
JOBS = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs"


def main_job(client, workspace, options):
    steps.plan(client, workspace, options | {"hosts": [], "hosts_left_out": 0, "publish": True})


def leftovers(api):
    listed = (api.call("GET", f"{path}?labelSelector=multinic.fms.io/node-pods") for path in (PODS, FILES, JOBS))
    return [f"{found['kind']} {item['metadata']['name']}" for found in listed for item in found["items"]]


def pods_made(writes):
    return [json.loads(request.body) for request in writes if (request.method, request.path) == ("POST", PODS)]


def privileges(pod):
    """Its capabilities, and the node's directories that it may write."""
    (container,) = pod["spec"]["containers"]
    writable = [mount["mountPath"] for mount in container["volumeMounts"] if not mount["readOnly"]]
    return container["securityContext"]["capabilities"]["add"], writable
