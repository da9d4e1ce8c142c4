"""How every numerical kernel is compiled."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL, so dask threads run side by side."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    # numba raises this if no cache folder is writable. Each run then compiles.
    with contextlib.suppress(RuntimeError):
        compiled._cache = _KernelCache(function)
    return compiled


class _KernelCache(FunctionCache):
    """A disk cache that loads compiled code without starting the compiler.

    numba's own cache starts it, and imports SciPy, which is a third of the time of a small job.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            try:
                return self._load_overload(sig, target_context)
            except (AttributeError, ImportError):
                # An earlier release left the index, and it names a class that is gone.
                self.flush()
                return None

    def save_overload(self, sig: Any, data: Any) -> None:
        # On a full disk the kernel still runs, and is compiled again next time.
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)
