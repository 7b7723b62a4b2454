import math

import fitindex as fi
from fitindex_plugins.shared.likelihood import with_infinity_note
from fitindex_plugins.shared.scores import mean_log_likelihood


@fi.fit_index(
    label="Log loss",
    sets=["ml"],
    in_text="log loss",
    subsample=True,
    aliases=["logloss", "cross_entropy"],
    group="scores",
    order=3,
    better="lower",
    range=(0, math.inf),
    multiclass=True,
    default_if=lambda bundle: bundle.new_data,
    scale="log",
    clipped=True,
    by_centre=True,
)
def log_loss(bundle: fi.Bundle) -> fi.Result:
    """-L / N. It is infinite if an observed outcome had probability 0.

    Only `fi.metrics` and `fi.scorer` clip the probabilities, as scikit-learn does.
    """
    # Subtracting from 0.0 gives 0.0 for a perfect fit, where negating would give -0.0.
    return with_infinity_note(bundle, 0.0 - mean_log_likelihood(bundle))
