"""Which of my models fits best, and can I trust that? Start with `fitindex.compare`."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Adapted",
    "Bundle",
    "Comparison",
    "Evaluator",
    "FitIndex",
    "FitIndexError",
    "Formula",
    "Info",
    "InputError",
    "Linear",
    "Link",
    "ModelAdapter",
    "Pair",
    "PairwiseTest",
    "PluginError",
    "Predictions",
    "Registry",
    "Result",
    "Stepwise",
    "Training",
    "Undefined",
    "Validation",
    "bundles",
    "compare",
    "fit_index",
    "hookimpl",
    "model_adapter",
    "pairwise_test",
    "read",
    "stepwise",
    "titanic",
    "validate",
]

if TYPE_CHECKING:
    from fitindex.bundle.bundle import Bundle
    from fitindex.bundle.pair import Pair
    from fitindex.comparing import bundles, compare
    from fitindex.comparison import Comparison
    from fitindex.datasets import titanic
    from fitindex.errors import FitIndexError, InputError, PluginError, Undefined
    from fitindex.evaluator import Evaluator
    from fitindex.files.read import read
    from fitindex.fitting.links import Link
    from fitindex.inputs.adapted import Adapted, Linear, Training
    from fitindex.inputs.models import Formula, Predictions
    from fitindex.registry.declare import fit_index, model_adapter, pairwise_test
    from fitindex.registry.hookspecs import FitIndex, ModelAdapter, PairwiseTest, hookimpl
    from fitindex.registry.info import Info
    from fitindex.registry.registry import Registry
    from fitindex.result import Result
    from fitindex.selection import Stepwise, stepwise
    from fitindex.validating import validate
    from fitindex.validation import Validation
else:
    # Names are imported on first use, so that `fitindex --help` does not wait for pandas.
    _HOMES = {
        "bundle.bundle": "Bundle",
        "bundle.pair": "Pair",
        "comparing": "bundles compare",
        "comparison": "Comparison",
        "datasets": "titanic",
        "errors": "FitIndexError InputError PluginError Undefined",
        "evaluator": "Evaluator",
        "files.read": "read",
        "fitting.links": "Link",
        "inputs.adapted": "Adapted Linear Training",
        "inputs.models": "Formula Predictions",
        "registry.declare": "fit_index model_adapter pairwise_test",
        "registry.hookspecs": "FitIndex ModelAdapter PairwiseTest hookimpl",
        "registry.info": "Info",
        "registry.registry": "Registry",
        "result": "Result",
        "selection": "Stepwise stepwise",
        "validating": "validate",
        "validation": "Validation",
    }

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(importlib.import_module(f"fitindex.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'fitindex' has no attribute {name!r}")

    def __dir__():
        return __all__
