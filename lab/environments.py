"""Python environments for the tests of an installed collection. `python -m lab.environments` installs them."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from lab.paths import CACHE, CHECKOUT


@dataclass(frozen=True)
class Environment:
    name: str
    # From conda-forge, because no one Python runs both ends of the ansible-core range.
    python: str
    packages: tuple[str, ...]

    @property
    def prefix(self) -> Path:
        return CACHE / "environments" / self.name

    @property
    def is_installed(self) -> bool:
        return self._stamp.exists() and self._stamp.read_text() == repr(self)

    def program(self, name: str) -> str:
        return str(self.prefix / "bin" / name)

    def install(self) -> None:
        print(f"Installing the {self.name} environment into .cache/", flush=True)
        shutil.rmtree(self.prefix, ignore_errors=True)
        # A process of its own, for the reason given in install.py.
        subprocess.run([sys.executable, "-m", "lab.environments", self.name], cwd=CHECKOUT, check=True)
        pip = [sys.executable, "-m", "pip", "--python", self.program("python")]
        subprocess.run([*pip, "install", "--quiet", "--root-user-action=ignore", *self.packages], check=True)
        self._stamp.write_text(repr(self))

    async def link_python(self) -> None:
        import rattler

        records = await rattler.solve(
            ["conda-forge"],
            [f"python {self.python}.*"],
            gateway=rattler.Gateway(cache_dir=CACHE / "downloads" / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, self.prefix, cache_dir=CACHE / "downloads" / "packages", show_progress=False)

    @property
    def _stamp(self) -> Path:
        return self.prefix / "installed"


# The lower bounds of meta/runtime.yml and requirements.txt, to which a test holds these.
OLDEST = Environment(
    "oldest", "3.11", ("ansible-core==2.19.0", "jmespath==1.0", "kubernetes==28.1", "netaddr==1.0", "pyyaml==6.0")
)
NEWEST = Environment("newest", "3.13", ("ansible-core==2.22.0", "jmespath", "kubernetes", "netaddr", "pyyaml"))
# It needs older linters than ours.
IMPORTER = Environment("importer", "3.11", ("galaxy-importer==0.4.44",))
ENVIRONMENTS = {environment.name: environment for environment in (OLDEST, NEWEST, IMPORTER)}

if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(ENVIRONMENTS[sys.argv[1]].link_python())
        os._exit(0)
    for wanted in ENVIRONMENTS.values():
        if not wanted.is_installed:
            wanted.install()
