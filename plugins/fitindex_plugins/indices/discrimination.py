import fitindex as fi
from fitindex_plugins.shared.scores import null_brier_score
from fitindex_plugins.shared.smoothing import isotonic_brier


@fi.fit_index(
    label="Brier score discrimination",
    in_text="discrimination component of the Brier score",
    group="scores",
    order=6,
    better="higher",
    by_rank=True,
    range=(0, 0.25),
    default=False,
    references=["Dimitriadis, Gneiting and Jordan (2021)"],
    noise_inflated=True,
    scale="logit",
)
def discrimination(bundle: fi.Bundle) -> float:
    """var(y) minus the Brier score after isotonic recalibration."""
    return max(null_brier_score(bundle).value - isotonic_brier(bundle), 0.0)
