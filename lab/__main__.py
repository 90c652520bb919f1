"""The commands behind the Makefile."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys

from lab import manual_site, sandbox
from lab.bench import bench
from lab.demo import PLAYBOOK, demo
from lab.install import install, install_for_bench, install_vm
from lab.light import cloud_of, light_lab
from lab.lint import lint
from lab.paths import LabError

WELCOME = f"""The lab is up until you leave this shell. Try:
  {" ".join(PLAYBOOK)} --check --diff
  {" ".join(PLAYBOOK)}
  kubectl get multinicnetworks,cidrs,hostinterfaces,net-attach-def
  cat /run/lab/nodes/node-1/net.d/train-0.conflist
  ip netns list
It has no kubelets, so pods do not start. For the other roles, see docs/how-to/lab.md."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m lab")
    commands = parser.add_subparsers(dest="name", required=True)
    commands.add_parser("install", help="fetch the lab's parts").add_argument("--for-tests", action="store_true")
    commands.add_parser("install-vm", help="fetch QEMU and build the guests' disk")
    commands.add_parser("lint", help="run the linters that need the collection in place")
    commands.add_parser("manual", help="build the manual as a site")
    commands.add_parser("demo", help="run the demo")
    commands.add_parser("shell", help="run a command or a shell in the light lab").add_argument("command", nargs="*")
    commands.add_parser("sandbox", help="run a command in an empty sandbox").add_argument("command", nargs="+")
    commands.add_parser("bench", help="run the named benchmarks, or all").add_argument("names", nargs="*")
    arguments = parser.parse_args()

    if not sandbox.is_inside():
        install(for_tests=getattr(arguments, "for_tests", False))
        if arguments.name == "bench":
            install_for_bench()
    if arguments.name == "install-vm":
        install_vm()
    if arguments.name in ("install", "install-vm"):
        return 0
    if arguments.name == "lint":
        return lint()
    if arguments.name == "manual":
        if not manual_site.build():
            raise LabError("The manual's build failed.")
        print(f"Open {manual_site.HTML / 'index.html'}")
        return 0
    sandbox.enter(keep_root=arguments.name in ("sandbox", "bench"))
    if arguments.name == "sandbox":
        return subprocess.call(arguments.command)
    if arguments.name == "bench":
        return bench(arguments.names)
    if arguments.name == "demo":
        demo()
        return 0
    with light_lab() as (api, fabric):
        if arguments.command:
            return subprocess.call(arguments.command)
        with cloud_of(api, fabric):
            print(WELCOME, flush=True)
            # Without the user's start-up files, which could point kubectl elsewhere.
            return subprocess.call(["bash", "--norc"], env=os.environ | {"PS1": r"lab:\W\$ "})


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(str(error))
