"""The decorator for every numba kernel. Importing this module imports numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from tailcast.numerics.kernel_cache import cache_directory

Function = TypeVar("Function", bound=Callable[..., Any])


class _SelfContained(JITCodeLibrary):  # type: ignore[misc]
    """Machine code that calls its own copies of other kernels.

    numba optimises a kernel again inside each caller, and `fastmath` then rounds differently.
    Left alone, all callers run whichever copy was loaded first, so a process that compiled would
    give other bits than one that read the cache.
    """

    def _finalize_final_module(self) -> None:
        copies = [f for f in self._final_module.functions if f.linkage == Linkage.linkonce_odr]
        for function in copies:
            function.linkage = Linkage.internal
        super()._finalize_final_module()
        # Its own callers must still be able to merge them.
        for function in copies:
            function.linkage = Linkage.linkonce_odr


class _Compiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        if library is None:
            library = _SelfContained(target.codegen(), "kernel")
            library.enable_object_caching()
        super().__init__(typing, target, library, *others)


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    """Like `kernel`, with further numba options such as `inline` or `fastmath`."""

    def decorate(function: Function) -> Function:
        # numba reads the directory when it decorates; the caller's own kernels keep theirs.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_directory())
        try:
            # Without nogil a long call would starve the job's heartbeat thread.
            jit = numba.njit(
                nogil=True, cache=True, error_model="numpy", pipeline_class=_Compiler, **options
            )
            return cast(Function, jit(function))
        finally:
            numba.config.CACHE_DIR = theirs

    return decorate


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache the machine code on disk."""
    return kernel_with()(function)
