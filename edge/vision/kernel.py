"""How every numba kernel is compiled and cached."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Neither "nnan" nor "ninf": a NaN must stay one, so that it fails every comparison downstream.
FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}

Function = TypeVar("Function", bound=Callable[..., Any])


class _ForgivingCache(FunctionCache):
    """A cache whose failure costs a compilation, not the flight: power is pulled mid-write, and disks fill."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            rtsys.initialize(context)  # the base method first imports the whole compiler: 0.2 s and 20 MB
            return self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL and checks no bounds.

    The code is cached in NUMBA_CACHE_DIR, beside the source or in the user's cache, whichever is first writable.
    """
    compiled = numba.njit(nogil=True, fastmath=FAST_MATH, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # nowhere is writable, so each start compiles
        compiled._cache = _ForgivingCache(function)
    return cast(Function, compiled)
