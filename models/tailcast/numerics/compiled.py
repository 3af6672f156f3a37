"""The decorator for every numba kernel. Importing this module imports numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from tailcast.numerics.kernel_cache import cache_directory

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    """Like `kernel`, with further numba options such as `inline` or `fastmath`."""

    def decorate(function: Function) -> Function:
        # numba reads the directory when it decorates; the caller's own kernels keep theirs.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_directory())
        try:
            # Without nogil a long call would starve the job's heartbeat thread.
            jit = numba.njit(nogil=True, cache=True, error_model="numpy", **options)
            return cast(Function, jit(function))
        finally:
            numba.config.CACHE_DIR = theirs

    return decorate


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache the machine code on disk."""
    return kernel_with()(function)
