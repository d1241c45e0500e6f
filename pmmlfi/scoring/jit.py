"""How every numba kernel is compiled, and kept for later runs in the user's cache folder.

numba's own cache writes beside the source, misses a change to a kernel that another calls, and fails on a
damaged file. Its settings hold for the whole process, so each kernel gets a cache of its own instead.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, runtime, serialize

from pmmlfi.errors import PmmlfiError
from pmmlfi.files import write_atomically
from pmmlfi.version import __version__

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_NO_CACHE = (OSError, PmmlfiError, RuntimeError)  # the last is for a user with no home folder


def kernel(function: Callable[..., Any], **options: bool) -> Any:
    """Compile a function when it is first called. It runs without the GIL.

    One that calls NumPy's reductions, such as `.sum()`, loads SciPy's BLAS with it, for a tenth of a second.
    """
    compiled = numba.njit(**_OPTIONS, **options)(function)
    compiled._cache = _KernelCache(function)
    return compiled


def in_place(function: Callable[..., Any]) -> Any:
    """A kernel that is given all its arrays. Each way of allocating one would take long to compile."""
    return kernel(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel. It allocates nothing, so it need not count references to its arrays."""
    return numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True, _nrt=False)(function)


def cache_folder() -> Path:
    """Where this version's kernels are kept. NUMBA_CACHE_DIR moves them, as it does numba's own."""
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir(), "pmmlfi", __version__).expanduser()


class _KernelCache(caching.NullCache):  # type: ignore[misc]
    """A file for each signature, named after all that went into it, so that none is ever out of date."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = self._path(signature, context).read_bytes()
        except _NO_CACHE:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() != checksum:
            return None
        runtime.rtsys.initialize(context)  # all that compiled code needs of numba's slow start
        return compiler.CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        content = serialize.dumps(compiled._reduce())
        with suppress(*_NO_CACHE):
            path = self._path(signature, compiled.target_context)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, [hashlib.sha256(content).digest(), content])

    def _path(self, signature: Any, context: Any) -> Path:
        machine = sys.version, numba.__version__, numba.config.BOUNDSCHECK, context.codegen().magic_tuple()
        field_names = [getattr(argument, "fields", None) for argument in signature]  # of named tuples
        ingredients = [_OPTIONS, machine, signature, field_names, *_ingredients(self._function, set())]
        key = hashlib.sha256(repr(ingredients).encode()).hexdigest()[:32]
        return cache_folder() / f"{self._function.__name__}-{key}"


def _ingredients(function: Any, seen: set[Any]) -> Iterator[object]:
    """A function's source file, and the constants and our other functions that it names."""
    seen.add(function)
    yield function.__module__, function.__qualname__, Path(function.__code__.co_filename).read_bytes()
    names = list(_names_in(function.__code__))
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__globals__.get(name) for name in names]
    modules = [each for each in values if isinstance(each, ModuleType) and each.__name__.startswith("pmmlfi")]
    values += [getattr(module, name, None) for module in modules for name in names]
    for value in values:
        called = getattr(value, "__wrapped__", None)  # a kernel or an intrinsic
        if isinstance(value, int | float | str | bytes | tuple):
            yield value
        elif hasattr(called, "__code__") and called not in seen:
            yield from _ingredients(called, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
