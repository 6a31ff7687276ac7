"""Gibbous: Gibbs sampling, compiled to machine code."""

import importlib
from typing import TYPE_CHECKING, Any

from gibbous.errors import GibbousError, GibbousWarning

if TYPE_CHECKING:
    from gibbous import assess, dist, exact, plot
    from gibbous.custom.averaging import rao_blackwell
    from gibbous.custom.checking import check_conditionals
    from gibbous.custom.conditionals import Conditionals
    from gibbous.custom.joint import Joint
    from gibbous.custom.metropolis import Metropolis
    from gibbous.custom.steps import Law
    from gibbous.fields.models import Ising, Potts
    from gibbous.images.restoring import restore
    from gibbous.models import Model, load_model, parse_model
    from gibbous.networks.loading import load_network
    from gibbous.networks.model import Network
    from gibbous.results.fit import Fit, load_fit
    from gibbous.resuming import resume
    from gibbous.run.sampling import sample
    from gibbous.run.stopping import Until
    from gibbous.run.storage import Storage

__all__ = [
    "Conditionals",
    "Fit",
    "GibbousError",
    "GibbousWarning",
    "Ising",
    "Joint",
    "Law",
    "Metropolis",
    "Model",
    "Network",
    "Potts",
    "Storage",
    "Until",
    "assess",
    "check_conditionals",
    "dist",
    "exact",
    "load_fit",
    "load_model",
    "load_network",
    "parse_model",
    "plot",
    "rao_blackwell",
    "restore",
    "resume",
    "sample",
]

# Loaded at first use, so that `gibbous --help` need not wait for NumPy and LLVM.
_MODULES = ("assess", "dist", "exact", "plot")
_HOMES = {
    "Conditionals": "custom.conditionals",
    "Fit": "results.fit",
    "Ising": "fields.models",
    "Joint": "custom.joint",
    "Law": "custom.steps",
    "Metropolis": "custom.metropolis",
    "Model": "models",
    "Network": "networks.model",
    "Potts": "fields.models",
    "Storage": "run.storage",
    "Until": "run.stopping",
    "check_conditionals": "custom.checking",
    "load_fit": "results.fit",
    "load_model": "models",
    "load_network": "networks.loading",
    "parse_model": "models",
    "rao_blackwell": "custom.averaging",
    "restore": "images.restoring",
    "resume": "resuming",
    "sample": "run.sampling",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"gibbous.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'gibbous' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gibbous.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
