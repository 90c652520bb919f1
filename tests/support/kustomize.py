"""The real kustomize and kubectl, on the directories under deploy/."""

import json
import subprocess

import yaml

from tests.support.cluster import wait_until


def build(directory):
    done = subprocess.run(["kustomize", "build", directory], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return list(yaml.load_all(done.stdout, yaml.CSafeLoader))


def kubectl(api, *arguments, objects=None, check=True):
    stdin = None if objects is None else json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    command = ["kubectl", f"--kubeconfig={api.kubeconfig}", *arguments, *(["--filename=-"] if stdin else [])]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 or not check, done.stderr
    return done


def apply_objects(api, objects, *options):
    kubectl(api, "apply", "--validate=strict", *options, objects=objects)
    crds = {obj["metadata"]["name"] for obj in objects if obj["kind"] == "CustomResourceDefinition"}
    wait_until(lambda: not crds or crds <= set(kubectl(api, "api-resources", "--output=name").stdout.split()))


def apply(api, *directories):
    apply_objects(api, [obj for directory in directories for obj in build(directory)])
