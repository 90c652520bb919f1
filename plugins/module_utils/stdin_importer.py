"""Imports module_work from standard input, and runs it. The controller sends this file's text first."""

from __future__ import annotations

import gc
import marshal
import sys
import zlib
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import MAGIC_NUMBER
from types import CodeType, ModuleType

PACKAGE = "multinic_gitops"


class Importer:
    """zipimport would need a file, and would load or compile each module twice."""

    def __init__(self, sources: dict[str, bytes], bytecode: dict[str, CodeType]) -> None:
        self._sources, self._bytecode = sources, bytecode

    def find_spec(self, name: str, _path: object, _target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=name == PACKAGE) if name in self._sources else None  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        """Leaves that to Python."""

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        code = self._bytecode.get(name) or compile(self.get_source(name), name, "exec", dont_inherit=True)
        exec(code, vars(module))

    def get_source(self, name: str) -> str:
        return self._sources[name].decode()


def main() -> None:
    gc.disable()
    magic_number, sources, bytecode = marshal.load(sys.stdin.buffer)
    compiled = marshal.loads(zlib.decompress(bytecode)) if magic_number == MAGIC_NUMBER else {}
    sys.meta_path.insert(0, Importer(marshal.loads(zlib.decompress(sources)), compiled))
    import_module(f"{PACKAGE}.module_work").main()


if __name__ == "__main__":
    main()
