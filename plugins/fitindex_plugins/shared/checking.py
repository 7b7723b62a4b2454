"""What the warnings share: how they name a model, and how they say that a check was not run."""

from collections.abc import Callable
from typing import TypeAlias

import fitindex as fi

Outcomes: TypeAlias = dict[str, str | fi.Undefined]
"""By model: a finding, "" if the model passed, or the reason why it was not checked."""


def not_applicable(reason: str) -> fi.Undefined:
    """The outcome of a check that has nothing to look at. A report's summary does not list it."""
    return fi.Undefined(fi.Note("not_applicable", reason))


def in_quotes(model: str) -> fi.Note:
    """A model's name for a note's placeholder. As a note itself, it is never given a label."""
    return fi.Note.of(f'"{model}"')


def each_regression(view: fi.View, check: Callable[[fi.Bundle], str]) -> Outcomes:
    """Run a check on each model whose coefficients are known."""

    def if_regression(bundle: fi.Bundle) -> str | fi.Undefined:
        try:
            _ = bundle.fit
        except fi.Undefined:
            return not_applicable("The model is not a regression whose coefficients are known.")
        return check(bundle)

    return view.each(if_regression)


def require_tests(fit: fi.Regression) -> None:
    """Raise Undefined, with the reason, unless a check may rest on tests of this fit."""
    if fit.no_tests:
        raise fi.Undefined(fit.no_tests)
    if fit.separated:
        raise fi.Undefined(fi.Note("separation", "Tests are not valid under separation."))


def require_new_data(view: fi.View) -> Outcomes:
    """Return the outcome for each model whose calibration cannot be judged on these rows."""
    reason = fi.Note("needs_new_data", "Calibration cannot be judged on training data.")
    if set(view.seen) >= set(view.models):
        raise fi.Undefined(reason)
    return dict.fromkeys(view.seen, fi.Undefined(reason))
