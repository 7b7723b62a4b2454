import fitindex as fi
from fitindex_plugins.indices.brier import brier_score
from fitindex_plugins.shared.smoothing import isotonic_brier


@fi.fit_index(
    label="Brier score miscalibration",
    in_text="miscalibration component of the Brier score",
    group="scores",
    order=5,
    better="lower",
    range=(0, 1),
    default=False,
    references=["Dimitriadis, Gneiting and Jordan (2021)"],
    noise_inflated=True,
)
def miscalibration(bundle: fi.Bundle) -> float:
    """The part of the Brier score that isotonic recalibration removes.

    Brier = miscalibration - discrimination + var(y).
    """
    return max(brier_score(bundle).value - isotonic_brier(bundle), 0.0)
