"""Gibbous: Gibbs sampling, compiled to machine code."""

import importlib
from typing import TYPE_CHECKING, Any

from gibbous.errors import GibbousError, GibbousWarning

if TYPE_CHECKING:
    from gibbous.models import load_model, parse_model
    from gibbous.results.fit import Fit, load_fit
    from gibbous.run.sampling import sample

__all__ = [
    "Fit",
    "GibbousError",
    "GibbousWarning",
    "load_fit",
    "load_model",
    "parse_model",
    "sample",
]

# Loaded at first use, so that `gibbous --help` need not wait for NumPy and LLVM.
_HOMES = {
    "load_model": "models",
    "parse_model": "models",
    "Fit": "results.fit",
    "load_fit": "results.fit",
    "sample": "run.sampling",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gibbous' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gibbous.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
