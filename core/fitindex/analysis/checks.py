"""Run the warning plugins, and record for every model whether each one flagged it."""

from collections.abc import Mapping, Sequence

import numpy as np

from fitindex.analysis.analysis import Analysis
from fitindex.analysis.view import Reporter, View
from fitindex.engine.info import WarningInfo
from fitindex.engine.measures import unsupported
from fitindex.engine.plugin import Plugin
from fitindex.errors import FitIndexError, Undefined
from fitindex.notes import Note
from fitindex.results.checks import Check

_EXCLUDED = Note("excluded", "The call excluded this check.")


def run_checks(
    analysis: Analysis, report: Reporter, models: Sequence[str], *, disqualifying: bool
) -> list[Check]:
    """Run on some models the warnings that can disqualify a model, or else all the others."""
    plan = analysis.plan
    excluded = plan.selection.excluded
    checks = []
    for plugin in plan.registry.plugins("warning", without=excluded):
        info = plugin.info
        if info.disqualifies == disqualifying and info.key not in excluded:
            outcomes = _outcomes(plugin, analysis, report, models)
            checks += [_check_of(info, model, outcomes.get(model)) for model in models]
    return checks


def excluded_checks(analysis: Analysis, models: Sequence[str]) -> list[Check]:
    """Record the warnings that the call excluded. They are not imported, so they have no label."""
    plan = analysis.plan
    keys = [key for key in plan.registry.keys("warning") if key in plan.selection.excluded]
    return [
        Check(model, key, key.replace("_", " "), "not run", _EXCLUDED)
        for key in keys
        for model in models
    ]


def _outcomes(
    plugin: Plugin[WarningInfo], analysis: Analysis, report: Reporter, models: Sequence[str]
) -> Mapping[str, object]:
    """Return by model a warning's text, or the exception that says why it was not run."""
    if refusal := unsupported("warning", plugin.info, analysis.features):
        return dict.fromkeys(models, Undefined(refusal))
    runner = analysis.plan.runner

    @np.errstate(all="ignore")
    def call(subject: Analysis) -> Mapping[str, object]:
        view = View(subject, report, plugin.info, models=models)
        answers = plugin._call(view=view, options=runner.options_for(plugin)) or {}
        # The plugin's silence on a model is no pass if the view had no answer for that model.
        unanswered = {model: Undefined(reason) for model, reason in view.reasons.items()}
        return unanswered | dict(answers)

    outcomes = runner.attempt(plugin, call, analysis)
    if isinstance(outcomes, Undefined) and analysis.training is not None:
        # The optimism method holds out no predictions, so try the training rows.
        outcomes = runner.attempt(plugin, call, analysis.training)
    return dict.fromkeys(models, outcomes) if isinstance(outcomes, FitIndexError) else outcomes


def _check_of(info: WarningInfo, model: str, outcome: object) -> Check:
    passed = Check(model, info.key, info.label, "passed", "", info.disqualifies)
    if isinstance(outcome, FitIndexError):
        return passed._replace(status="not run", why=outcome.note)
    if not outcome:
        return passed
    # A `Note` is a string already, and `str` would strip it of its code.
    finding = outcome if isinstance(outcome, str) else str(outcome)
    return passed._replace(status="flagged", why=finding)
