"""Every module's and filter's documented example runs."""

import json
import subprocess
from contextlib import closing

import yaml

from lab.cloud import account
from lab.cloud.server import CloudStandIn
from lab.paths import CHECKOUT, CNI_PLUGINS
from tests.support.builders import network

BEGIN = "multinic.gitops.run_begin"


def documented():
    plugins = {}
    for kind, files in (("module", "modules/*.py"), ("filter", "filter/*.yml")):
        names = [f"multinic.gitops.{path.stem}" for path in sorted((CHECKOUT / "plugins").glob(files))]
        command = ["ansible-doc", "--json", "--type", kind, *names]
        found = json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL))
        plugins |= {name: found[name] for name in names}
    return plugins


def play(site, tasks, defaults):
    written = [{"hosts": "node-1", "gather_facts": False, "module_defaults": defaults, "tasks": tasks}]
    (site.home / "examples.yml").write_text(yaml.dump(written))
    done = site.playbook(name="examples.yml")
    assert done.returncode == 0, done.stdout


def test_every_plugin_is_documented_with_examples_that_run(own_site):
    site, plugins = own_site, documented()
    node = site.fabric.nodes["node-1"]
    places = {"conf_dir": node.conf_dir, "data_dir": node.data_dir, "unit_dir": node.unit_dir, "bin_dir": CNI_PLUGINS}
    places["rt_tables"] = node.home / "rt_tables"
    defaults = {
        name: {option: str(place) for option, place in places.items() if option in plugin["doc"].get("options", {})}
        for name, plugin in plugins.items()
        if "attributes" in plugin["doc"]
    }
    examples = {name: yaml.safe_load(plugin["examples"]) for name, plugin in plugins.items()}
    whole_run = examples.pop(BEGIN)
    # A later step's example is a part of the whole run. Those that begin a run of their own come last.
    others = sorted(examples.values(), key=lambda tasks: BEGIN in json.dumps(tasks))
    tasks = whole_run + [task for found in others for task in found if task not in whole_run]
    site.converge(limit=[])
    site.create(network(dataPlane="daemon", name="legacy", subnet="172.20.0.0/16"))
    site.create(network())

    with closing(CloudStandIn(account.small_region())) as cloud:
        defaults["multinic.gitops.eni_converge"] = account.variables(cloud.url)
        play(site, tasks, defaults)
    assert sorted(site.files("node-1")) == ["train-0.conflist", "train-1.conflist"]
