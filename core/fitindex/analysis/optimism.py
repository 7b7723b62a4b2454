"""The optimism of a plugin's own numbers, such as the points of a curve."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from fitindex.analysis.analysis import Analysis
from fitindex.arrays import Array
from fitindex.bundle.bundle import Bundle
from fitindex.engine.info import BundleInfo
from fitindex.engine.measures import admitted
from fitindex.errors import PluginError, Undefined
from fitindex.models.study import Cell
from fitindex.resampling.loop import run
from fitindex.resampling.optimism import CurveOptimism, Optimism, curve_optimism


def optimism_of(
    analysis: Analysis, info: BundleInfo, f: Callable[[Bundle], ArrayLike], width: int
) -> dict[Cell, CurveOptimism]:
    """Repeat the refits of the optimism method, for an `f` that gives `width` values."""
    assert analysis.validation is not None
    refits = analysis.validation.refits
    scheme = refits.scheme
    assert isinstance(scheme, Optimism)
    if callable(scheme.progress):  # The caller's function was told that its work had ended.
        scheme = replace(scheme, progress=False)
    study = refits.study
    cells = study.ungrouped().cells if analysis.overview.by is None else study.cells
    # The same scheme and study give the same resamples, and the same ones fail.
    finished = run(scheme, study, cells, partial(_measure, info, f, width), width).complete()
    return {cell: curve_optimism(finished, cell) for cell in cells}


def _measure(
    info: BundleInfo, f: Callable[[Bundle], ArrayLike], width: int, bundle: Bundle
) -> Array:
    """Return the values of `f`, which are NaN if it is undefined for this bundle."""
    try:
        values = np.ravel(f(admitted(info, bundle)))
    except Undefined:
        return np.full(width, np.nan)
    if len(values) != width:
        raise PluginError(
            "The function given to optimism() must always return the same number of values, but "
            f"it returned {width} and then {len(values)}."
        )
    return values
