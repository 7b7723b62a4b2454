"""The results of `fi.compare`, `fi.validate` and `fi.stepwise`."""

from typing import TYPE_CHECKING

import pandas as pd

from fitindex.analysis.bootstrap import bootstrapped
from fitindex.analysis.live import LiveResults
from fitindex.analysis.values import map_bundles
from fitindex.api.result import Report
from fitindex.bundle.bundle import Bundle
from fitindex.bundle.checks import check_whole
from fitindex.errors import PluginError, Undefined, UnknownKeyError, listing, unknown
from fitindex.models.predict import predict_table
from fitindex.models.study import one_call
from fitindex.notes import Note
from fitindex.resampling.bootstrap import Bootstrap
from fitindex.resampling.scheme import check_count, choose_seed
from fitindex.resampling.workers import Progress
from fitindex.results.results import needs_rows
from fitindex.results.tables import STEPS

if TYPE_CHECKING:
    from fitindex.regression.formula import Formula


class _OfModels(Report):
    """A report on models, whose fitted formulas can be written out as equations."""

    def equation(self, model: str | None = None, *, tolerance: float | None = None) -> str:
        """Write a fitted formula in plain arithmetic, as text that `fi.Equation` reads back.

        The text states the link, and includes any knots and scaling.

        Args:
            model: The model's name. It may be left out if there is only one, and for the last step
                of a search.
            tolerance: The largest error that rounding may cause in the linear predictor of any row
                that was fitted. The numbers have the fewest digits that meet it. By default it is
                1e-6.
        """
        from fitindex.regression.equation import sum_of  # Plain predictions need no fitter.

        model = self._model_named(model)
        options = {} if tolerance is None else {"tolerance": tolerance}
        table = self._results.table("equation", options)
        rows = [row for row in table.frame.to_dict("records") if row["model"] == model]
        if not rows:
            for remarks, error_type in ((table.errors, PluginError), (table.notes, Undefined)):
                reasons = [remark.text for remark in remarks if remark.model in (model, None)]
                if reasons:
                    raise error_type(Note.of(f"Model {model!r}:", *reasons))
        addends = [(row["coefficient"], row["expression"]) for row in rows]
        return f"{rows[0]['link']}(p) = {sum_of(addends)}"

    @one_call()
    def covariance(self, model: str | None = None) -> pd.DataFrame:
        """Return the covariance matrix of a model's coefficients, labelled as in their table.

        It follows the sampling design, and over imputations it is Rubin's total covariance. A
        coefficient without a standard error has NaN. Its `attrs["notes"]` holds any caveat.

        Args:
            model: The model's name. It may be left out if there is only one, and for the last step
                of a search.
        """
        model = self._model_named(model)
        analysis = self._live("The covariance matrix").analysis.ungrouped
        backend = (analysis.training or analysis).backend
        try:
            (matrix,) = map_bundles(backend, _covariance_of, [(None, model)]).values()
        except Undefined as reason:
            raise Undefined(Note.of(f"Model {model!r}:", reason.note)) from None
        return matrix

    def _model_named(self, model: str | None) -> str:
        """Return the model that was asked for, or else the only one, or a search's last."""
        models = self._results.overview.models
        if model is None:
            if len(models) > 1 and not isinstance(self, Stepwise):
                raise UnknownKeyError(f"Say which model: {listing(models)}.")
            return models[-1]
        if model not in models:
            raise UnknownKeyError(unknown("model", model, models))
        return model

    def _live(self, purpose: str) -> LiveResults:
        """Return the results with their rows, or refuse `purpose` if they were loaded."""
        if not isinstance(self._results, LiveResults):
            needs_rows(purpose)
        return self._results


def _covariance_of(bundle: Bundle) -> pd.DataFrame:
    fit = bundle.fit
    if fit.no_tests:
        raise Undefined(fit.no_tests)
    matrix = pd.DataFrame(fit.covariance, fit.names, fit.names, copy=True)
    if fit.family == "ordinal":  # The thresholds go together, after the slopes.
        is_intercept = [term == fit.predictor.intercept for term in fit.predictor.terms]
        order = fit.by_parameter(is_intercept, True).argsort(kind="stable")
        matrix = matrix.iloc[order, order]
    matrix.attrs["notes"] = [fit.caveat] if fit.caveat else []
    return matrix


class Comparison(_OfModels):
    """Every index for every model. Print it, index it, plot it or save it.

    `result[index, model]` is one `Result`. With subgroups it is `result[index, model, group]`.
    """

    _KIND = "comparison"

    @property
    def coefficients(self) -> pd.DataFrame:
        """The regression table of each model that is a maximum-likelihood fit."""
        return self.table("coefficients")

    @property
    def terms(self) -> pd.DataFrame:
        """The likelihood-ratio test for dropping each term of each maximum-likelihood fit."""
        return self.table("terms")

    def predict(self, new: object) -> pd.DataFrame:
        """Return each model's probability of the event for each row of the table `new`, by label.

        A row that lacks a predictor gets NaN. With more than two classes there is a column for
        each class, named as in "model: class". Models that were given as an array cannot predict,
        and are left out. So are those given as a column, unless `new` has that column too.
        """
        return predict_table(self._live("Predicting").analysis.backend.models, new)

    def bootstrap(
        self,
        replicates: int = 1000,
        *,
        seed: int | None = None,
        cluster: object = None,
        full: bool = False,
        workers: int | None = None,
        progress: Progress = None,
    ) -> "Comparison":
        """Return a new comparison with bootstrap intervals for every estimate and difference.

        The differences are those between models. Resampling follows the rows' sampling design.

        Args:
            replicates: The number of resamples.
            seed: Fixes the resamples. Without it, one is drawn and reported.
            cluster: A column whose values are resampled whole, as in `compare`.
            full: If True, every resample has as many subjects as the sample. Otherwise, resamples
                of a large sample are smaller and are rescaled, for the indices where that gives the
                same intervals.
            workers: The number of processes, which changes no result. By default a long run uses
                every core.
            progress: Whether to show a progress bar. By default it shows on a terminal or in a
                notebook. A function is called instead, with the pieces done and their total.
        """
        check_whole("replicates", replicates, 2)
        check_count(replicates)
        scheme = Bootstrap(replicates, choose_seed(seed), workers, progress)
        analysis = self._live("The bootstrap").analysis
        return Comparison(LiveResults(bootstrapped(analysis, scheme, cluster, full=full)))


class Validation(_OfModels):
    """The result of `validate`: how each model is expected to do on new subjects.

    `matrix` holds the corrected values. `to_frame()` adds the apparent values, from the training
    rows, and the optimism, which is the difference between the two.
    """

    _KIND = "validation"


class Stepwise(_OfModels):
    """The result of a stepwise search. It is also a model for `compare` and `validate`."""

    _KIND = "search"
    model: "Formula | None" = None
    """The search, which `compare` and `validate` repeat. A result that was loaded has none."""

    @property
    def steps(self) -> pd.DataFrame:
        """A row for each step, with the term that entered or left, and its tests."""
        return self.table(STEPS.key)

    @property
    def comparison(self) -> Comparison:
        """The models after each step, side by side."""
        return Comparison(self._results)

    @property
    def formula(self) -> str:
        """The formula of the final model."""
        overview = self._results.overview
        return overview.formulas.get(overview.models[-1], "") if overview.models else ""
