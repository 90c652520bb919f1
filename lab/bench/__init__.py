"""`make bench`: each module here with a `run()` is one benchmark."""

from __future__ import annotations

import pkgutil
import subprocess
from importlib import import_module

from lab.bench.fleet import newest_etcd
from lab.paths import LabError


def bench(names: list[str]) -> int:
    modules = {found.name: import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)}
    known = [name for name, module in modules.items() if hasattr(module, "run")]
    unknown = sorted(set(names) - set(known))
    if unknown:
        raise LabError(f"There is no benchmark {unknown[0]}. Use any of: {', '.join(known)}.")
    print(subprocess.check_output([newest_etcd() / "bin/etcd", "--version"], text=True).splitlines()[0])
    for name in names or known:
        print(f"\n== {name}", flush=True)
        for line in modules[name].run():
            print(line, flush=True)
    return 0
