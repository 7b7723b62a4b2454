"""Which of my models fits best, and can I trust that? Start with `fitindex.compare`."""

import importlib
from typing import TYPE_CHECKING

from fitindex.version import __version__ as __version__

__all__ = [
    "Adapted",
    "Bundle",
    "Calibrated",
    "Comparison",
    "Cutoff",
    "Document",
    "Equation",
    "Estimate",
    "Evaluator",
    "Failure",
    "FileReader",
    "FitIndex",
    "FitIndexError",
    "Formula",
    "IndexInfo",
    "Info",
    "InputError",
    "Linear",
    "Link",
    "Method",
    "ModelAdapter",
    "Note",
    "Pair",
    "PairwiseTest",
    "Panel",
    "PluginError",
    "Predictions",
    "Registry",
    "Regression",
    "ReportPlot",
    "ReportTable",
    "ReportWarning",
    "ReportWriter",
    "Result",
    "Scoring",
    "Stepwise",
    "Style",
    "Table",
    "Training",
    "Undefined",
    "Validation",
    "View",
    "bundles",
    "compare",
    "file_reader",
    "fit_index",
    "hookimpl",
    "load",
    "metrics",
    "model_adapter",
    "pairwise_test",
    "read",
    "report_plot",
    "report_table",
    "report_warning",
    "report_writer",
    "scorer",
    "stepwise",
    "titanic",
    "validate",
]

if TYPE_CHECKING:
    from fitindex import metrics
    from fitindex.analysis.panel import Panel
    from fitindex.analysis.view import View
    from fitindex.api.compare import bundles, compare
    from fitindex.api.comparison import Comparison, Stepwise, Validation
    from fitindex.api.gate import Failure
    from fitindex.api.load import load
    from fitindex.api.scorer import scorer
    from fitindex.api.stepwise import stepwise
    from fitindex.api.validate import validate
    from fitindex.bundle.bundle import Bundle
    from fitindex.bundle.estimate import Estimate
    from fitindex.bundle.fit import Regression
    from fitindex.bundle.pair import Pair
    from fitindex.data.datasets import titanic
    from fitindex.data.files.read import read
    from fitindex.engine.declare import (
        file_reader,
        fit_index,
        model_adapter,
        pairwise_test,
        report_plot,
        report_table,
        report_warning,
        report_writer,
    )
    from fitindex.engine.evaluator import Evaluator
    from fitindex.engine.hookspecs import (
        FileReader,
        FitIndex,
        ModelAdapter,
        PairwiseTest,
        ReportPlot,
        ReportTable,
        ReportWarning,
        ReportWriter,
        hookimpl,
    )
    from fitindex.engine.info import IndexInfo, Info
    from fitindex.engine.registry import Registry
    from fitindex.engine.result import Result, Table
    from fitindex.errors import FitIndexError, InputError, PluginError, Undefined
    from fitindex.links import Link
    from fitindex.methods import Method
    from fitindex.models.adapted import Adapted, Training
    from fitindex.models.calibrated import Calibrated
    from fitindex.models.chosen_cutoff import Cutoff
    from fitindex.models.given import Predictions
    from fitindex.models.scoring import Scoring
    from fitindex.notes import Note
    from fitindex.regression.equation import Equation
    from fitindex.regression.formula import Formula
    from fitindex.regression.linear import Linear
    from fitindex.results.document import Document
    from fitindex.results.numbers import Style
else:
    # Names are imported on first use, so that `fitindex --help` does not wait for pandas.
    _NAMES_BY_MODULE = {
        "analysis.panel": ["Panel"],
        "analysis.view": ["View"],
        "api.compare": ["bundles", "compare"],
        "api.comparison": ["Comparison", "Stepwise", "Validation"],
        "api.gate": ["Failure"],
        "api.load": ["load"],
        "api.scorer": ["scorer"],
        "api.stepwise": ["stepwise"],
        "api.validate": ["validate"],
        "bundle.bundle": ["Bundle"],
        "bundle.estimate": ["Estimate"],
        "bundle.fit": ["Regression"],
        "bundle.pair": ["Pair"],
        "data.datasets": ["titanic"],
        "data.files.read": ["read"],
        "engine.declare": [
            "file_reader",
            "fit_index",
            "model_adapter",
            "pairwise_test",
            "report_plot",
            "report_table",
            "report_warning",
            "report_writer",
        ],
        "engine.evaluator": ["Evaluator"],
        "engine.hookspecs": [
            "FileReader",
            "FitIndex",
            "ModelAdapter",
            "PairwiseTest",
            "ReportPlot",
            "ReportTable",
            "ReportWarning",
            "ReportWriter",
            "hookimpl",
        ],
        "engine.info": ["IndexInfo", "Info"],
        "engine.registry": ["Registry"],
        "engine.result": ["Result", "Table"],
        "errors": ["FitIndexError", "InputError", "PluginError", "Undefined"],
        "links": ["Link"],
        "methods": ["Method"],
        "models.adapted": ["Adapted", "Training"],
        "models.calibrated": ["Calibrated"],
        "models.chosen_cutoff": ["Cutoff"],
        "models.given": ["Predictions"],
        "models.scoring": ["Scoring"],
        "notes": ["Note"],
        "regression.equation": ["Equation"],
        "regression.formula": ["Formula"],
        "regression.linear": ["Linear"],
        "results.document": ["Document"],
        "results.numbers": ["Style"],
    }

    def __getattr__(name):
        if name == "metrics":
            return importlib.import_module("fitindex.metrics")
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                member = getattr(importlib.import_module(f"fitindex.{module}"), name)
                globals()[name] = member  # The next use then finds it without this function.
                return member
        raise AttributeError(f"module 'fitindex' has no attribute {name!r}")

    def __dir__():
        return __all__
