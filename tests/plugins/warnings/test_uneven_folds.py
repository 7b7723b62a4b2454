import numpy as np
import pandas as pd
import pytest
from scipy import special

import fitindex as fi


def verdict(seed, shift):
    random = np.random.default_rng(seed)
    x, centre = random.normal(size=3000), np.arange(3000) % 10
    y = random.random(3000) < special.expit(x - 1.5 + shift * (centre < 3))
    data = pd.DataFrame({"x": x, "y": y, "centre": centre})
    data["w"] = np.exp(1.2 * random.normal(size=3000))
    by_centre = {"cluster": "centre"} if shift else {}
    return fi.validate(
        "y ~ x", data, sampling_weights="w", indices=["oe_ratio"], **by_centre
    ).verdict


@pytest.mark.slow
def test_unequal_sampling_weights_do_not_pass_for_uneven_calibration():
    assert not any("uneven_folds" in verdict(seed, 0).codes for seed in range(8))


def test_centres_that_differ_are_still_found_with_sampling_weights():
    assert "uneven_folds" in verdict(0, 2).codes
