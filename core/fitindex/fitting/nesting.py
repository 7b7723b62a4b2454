"""Whether one model's linear predictors are among another's, whatever the terms are called."""

import numpy as np

from fitindex.fitting.basis import spans
from fitindex.fitting.fit import Fit


def contains(larger: Fit, smaller: Fit) -> bool:
    """Whether `larger` can give every linear predictor that `smaller` can, offsets included."""
    if smaller.basis.rank > larger.basis.rank:
        return False
    outer, inner = larger.problem.predictor, smaller.problem.predictor
    extra = [
        part
        for part in inner.design.parts
        if part.ndim == 2
        or not any(
            np.array_equal(part[:64], own[:64]) and np.array_equal(part, own)
            for own in outer.design.dense
        )
    ]
    if outer.offset is not None or inner.offset is not None:
        first, second = (0.0 if p.offset is None else p.offset for p in (outer, inner))
        extra.append(np.subtract(first, second))
    return spans(outer.design, extra)
