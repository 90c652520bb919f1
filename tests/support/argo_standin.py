"""A stand-in for Argo CD, which cannot run here. Written from its documented phases, waves, tracking and deletion.

The objects, the API server, kubectl and the Lua are real.
"""

import itertools
import json
from functools import cache

import yaml
from lupa.lua51 import LuaRuntime

from lab.paths import CHECKOUT
from tests.support.kustomize import apply_objects, kubectl

PREFIX = "argocd.argoproj.io/"
INSTANCE = "app.kubernetes.io/instance"
MANAGER = "--field-manager=argocd-controller"


class Stuck(Exception):
    """The sync fails, or waits for something that never comes."""


@cache
def health_checks():
    patches = (yaml.safe_load(path.read_text()) for path in CHECKOUT.glob("deploy/runners/*/argocd-health.yml"))
    return {key: script for patch in patches for key, script in patch["data"].items()}


def lua_health(obj):
    """In Lua 5.1, without the libraries that Argo CD withholds. None for a kind that has no script."""
    script = health_checks().get(f"resource.customizations.health.{obj['apiVersion'].partition('/')[0]}_{obj['kind']}")
    if script is None:
        return None
    lua = LuaRuntime()
    lua.globals().obj = lua.table_from(obj, recursive=True)
    lua.execute('debug.setmetatable("", nil); string, math, io, os, debug, coroutine, python = nil')
    return dict(lua.execute(script))


def mark(obj, name, default=""):
    return obj["metadata"].get("annotations", {}).get(PREFIX + name, default)


def _step(obj):
    return mark(obj, "hook") == "PostSync", int(mark(obj, "sync-wave", "0"))


class ArgoStandIn:
    def __init__(self, api, run_hook, is_running=lambda pod: True, name="multinic"):
        self.api, self.name, self.objects = api, name, []
        self._run_hook, self._is_running = run_hook, is_running

    def sync(self, objects):
        """With pruning, and ApplyOutOfSyncOnly."""
        earlier, self.objects = self.objects, [self._tracked(obj) for obj in objects]
        names = {mark(obj, "tracking-id") for obj in self.objects}
        self._delete([obj for obj in earlier if mark(obj, "tracking-id") not in names], spared_by="Prune=false")
        due = [obj for obj in self.objects if obj not in earlier or mark(obj, "hook")]
        for _step_key, group in itertools.groupby(sorted(due, key=_step), _step):
            wave = list(group)
            hooks = [obj for obj in wave if mark(obj, "hook")]
            if hooks:
                kubectl(self.api, "delete", "--ignore-not-found", "--wait=false", objects=hooks)
            apply_objects(self.api, wave, MANAGER)
            for obj in wave:
                self._run_hook(obj) if obj in hooks else self._await(obj)

    def drift(self):
        wanted = [obj for obj in self.objects if not mark(obj, "hook")]
        done = kubectl(self.api, "diff", MANAGER, objects=wanted, check=False)
        return done.stdout + done.stderr

    def extraneous(self):
        """What Argo CD would take for the Application's and prune, by either way of tracking."""
        kinds = ",".join(kubectl(self.api, "api-resources", "--verbs=list", "--output=name").stdout.split())
        everything = json.loads(kubectl(self.api, "get", kinds, "--all-namespaces", "--output=json").stdout)["items"]
        ours = {(obj["kind"], obj["metadata"]["name"]) for obj in self.objects}
        return [
            (obj["kind"], obj["metadata"]["name"])
            for obj in everything
            if self.name
            in (mark(obj, "tracking-id").partition(":")[0], obj["metadata"].get("labels", {}).get(INSTANCE))
            and (obj["kind"], obj["metadata"]["name"]) not in ours
        ]

    def health(self, obj):
        return lua_health(json.loads(kubectl(self.api, "get", "--output=json", objects=[obj]).stdout)["items"][0])

    def delete(self):
        """A cascading deletion of the Application."""
        self._delete(self.objects, spared_by="Delete=false")

    def _await(self, obj):
        if obj["kind"] == "Pod" and not self._is_running(obj):
            raise Stuck(f"Pod {obj['metadata']['name']} is not running")
        if lua_health(obj) and (found := self.health(obj))["status"] != "Healthy":
            raise Stuck(f"{obj['kind']} {obj['metadata']['name']} is {found['status']}")

    def _delete(self, objects, spared_by):
        doomed = [obj for obj in objects if spared_by not in mark(obj, "sync-options").split(",")]
        if doomed:
            kubectl(self.api, "delete", "--wait=false", objects=sorted(doomed, key=_step, reverse=True))

    def _tracked(self, obj):
        metadata = obj["metadata"]
        group, namespace = obj["apiVersion"].rpartition("/")[0], metadata.get("namespace", "")
        identity = f"{self.name}:{group}/{obj['kind']}:{namespace}/{metadata['name']}"
        marks = {
            "annotations": metadata.get("annotations", {}) | {f"{PREFIX}tracking-id": identity},
            "labels": metadata.get("labels", {}) | {INSTANCE: self.name},
        }
        return obj | {"metadata": metadata | marks}
