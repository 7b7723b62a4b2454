"""The caller's arguments about the data, and the adapters that recognise the caller's models."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from fitindex.bundle.checks import check_level
from fitindex.caching import cached
from fitindex.data.case_control import check_prevalence
from fitindex.data.stacked import holds_tables
from fitindex.engine.info import AdapterInfo
from fitindex.engine.plugin import Plugin
from fitindex.engine.registry import Registry
from fitindex.errors import FitIndexError, InputError, check_choice, describe, in_quotes, sentences
from fitindex.models.adapted import Adapted
from fitindex.models.calibrated import Calibrated
from fitindex.models.cutoffs import Cutoffs
from fitindex.models.model import Specification

Given: TypeAlias = Specification | Adapted | Calibrated
"""One of the caller's models, once its kind has been recognised."""
RowsKept = Literal["common", "each"]
Variance = Literal["auto", "sandwich"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    """How the data is to be read. `fi.compare` documents each field."""

    y: Any = None
    event: Hashable | None = None
    trials: object = None
    weights: object = None
    sampling_weights: object = None
    prevalence: float | None = None
    test: Any = None
    rows: RowsKept = "common"
    time: object = None
    horizon: float | None = None
    censored: Hashable | None = None
    censoring: Sequence[str] | str | None = None
    where: object = None
    id: str | None = None
    by: object = None
    fold: object = None
    cluster: object = None
    cutoff: Cutoffs = None
    strata: object = None
    variance: Variance = "auto"
    imputation: object = None
    columns: Mapping[str, object] | None = None
    level: float = 0.95
    refitting: bool = False
    """Set if the models will be refitted on resamples, as by `fi.validate` or with `fold`."""
    most_centres: int = 0
    """If there are no more clusters than this, cross-validation will hold out each in turn."""

    def __post_init__(self) -> None:
        check_choice("rows setting", self.rows, get_args(RowsKept))
        check_choice("variance", self.variance, get_args(Variance))
        check_level(self.level)
        if self.weights is not None and self.sampling_weights is not None:
            raise InputError("Give weights= or sampling_weights=, not both.")
        if self.prevalence is not None:
            self._check_case_control()
        if (self.time is None) != (self.horizon is None):
            raise InputError(
                "Give time= and horizon= together: the outcome is the event within the horizon."
            )
        if self.time is None and self.censored is not None:
            raise InputError("censored= needs time= and horizon=.")
        if self.time is None and self.censoring is not None:
            raise InputError("censoring= needs time= and horizon=.")
        if not isinstance(self.censoring, Sequence | None) or not all(
            isinstance(name, str) for name in self.censoring or ()
        ):
            raise InputError('Give censoring= as names of columns, such as ["age", "centre"].')
        if self.time is not None and self.trials is not None:
            raise InputError(
                "time= cannot be combined with trials=. Give a row for each time, with weights=."
            )
        if not isinstance(self.id, str | None):
            raise InputError("Give id= as the name of a column.")
        several_tables = self.test is not None or self.imputation is not None
        if several_tables and not isinstance(self.where, str | None):
            raise InputError('With test= or imputation=, give where= as text, such as "age >= 50".')
        if self.fold is not None:
            if several_tables:
                name = "imputation" if self.test is None else "test"
                raise InputError(
                    f"fold= cannot be combined with {name}=, because the folds are the test data."
                )
            if self.rows != "common":
                raise InputError('fold= cannot be combined with rows="each".')
        if not isinstance(self.columns, Mapping | None):
            raise InputError('columns must look like {"exposure": "ead"}.')

    def _check_case_control(self) -> None:
        check_prevalence(self.prevalence)
        if self.sampling_weights is not None:
            raise InputError(
                "Give prevalence= or sampling_weights=, not both, as each says how the rows were "
                "sampled."
            )
        if self.time is not None:
            raise InputError(
                "prevalence= cannot be combined with time=. For a sample from a cohort with "
                "follow-up, give sampling_weights=."
            )
        if self.test is not None and holds_tables(self.test):
            raise InputError(
                "prevalence= cannot be combined with several samples in test=. Assess each sample "
                "in its own call."
            )

    @property
    def censoring_columns(self) -> list[str] | None:
        """The columns that were named for the model of censoring, or None if it is to be chosen."""
        if isinstance(self.censoring, str):
            return [self.censoring]
        return None if self.censoring is None else list(dict.fromkeys(self.censoring))


class Adapters:
    """The adapters of a registry, loaded when a model first needs one."""

    def __init__(self, registry: Registry | None) -> None:
        self.registry = registry
        self.used: list[Plugin[AdapterInfo]] = []

    @cached
    def plugins(self) -> list[Plugin[AdapterInfo]]:
        return (self.registry or Registry()).plugins("adapter")

    def adapt(self, model: object, name: str) -> Adapted:
        """Return the description from the first adapter that takes a model, or refuse it."""
        problems = []
        for plugin in self.plugins:
            try:
                adapted = None if plugin.problem else plugin._call(model=model)
                if isinstance(adapted, Adapted):
                    if plugin not in self.used:
                        self.used.append(plugin)
                    return adapted
                if adapted is not None:
                    raise TypeError(f"it returned a {type(adapted).__name__}, not a fi.Adapted")
                problems.append(plugin.problem)
            except FitIndexError as error:
                raise InputError(f"Model {in_quotes(name)}: {error}") from error
            except Exception as error:
                problems.append(f"Adapter {plugin.info.key!r} failed: {describe(error)}.")
        raise InputError(
            sentences(
                f"Model {in_quotes(name)} is a {type(model).__name__}, which no adapter plugin "
                "recognises.",
                *problems,
                "Give a formula, probabilities, a function, a statsmodels result, a booster or a",
                "classifier with predict_proba; wrap other scores in",
                'fi.Predictions(values, scale="score").',
            )
        )
