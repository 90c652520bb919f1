"""Makes the Python processes that tests start cheaper, and changes nothing of what they run.

Ansible keeps no bytecode of a collection, and each module call compiles its whole payload twice.
"""

import __future__

import _imp
import atexit
import builtins
import gc
import marshal
import os
import sys
from contextlib import suppress
from hashlib import sha256

_compile = builtins.compile
_directory = f"{__file__.rsplit('/', 4)[0]}/.cache/bytecode/{sys.hexversion:x}-{sys.flags.optimize}"


def _cached_compile(source, filename, mode, flags=0, dont_inherit=False, optimize=-1, **rest):
    if not dont_inherit:
        flags |= sys._getframe(1).f_code.co_flags & __future__.annotations.compiler_flag
    if not (dont_inherit and isinstance(source, bytes) and (mode, flags, optimize) == ("exec", 0, -1)):
        return _compile(source, filename, mode, flags, True, optimize, **rest)
    path = f"{_directory}/{sha256(source).hexdigest()}"
    try:
        with open(path, "rb") as stored:
            code = marshal.loads(stored.read())
    except OSError:
        code = _compile(source, filename, mode, dont_inherit=True)
        _store(path, code)
    # A payload is unpacked in another directory each time.
    _imp._fix_co_filename(code, os.fsdecode(filename))
    return code


def _store(path, code):
    partial = f"{path}.{os.urandom(8).hex()}"
    # The full lab's nodes see the checkout read-only.
    with suppress(OSError):
        os.makedirs(_directory, exist_ok=True)
        with open(partial, "wb") as stream:
            marshal.dump(code, stream)
        os.replace(partial, path)


builtins.compile = _cached_compile
# These processes are short, and most of their objects are modules that live to the end.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
