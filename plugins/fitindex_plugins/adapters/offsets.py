"""Tell from a booster's first tree that it was trained with an offset.

Neither library stores `init_score` or `base_margin`, and both predict without it in silence. But
without an offset, boosting starts every row from the outcome's mean, and the first tree shows that.
A record that cannot be read, or that weights or subsampling could explain, is no evidence.
"""

import math
from contextlib import suppress

import numpy as np

import fitindex as fi
from fitindex_plugins.adapters import trees
from fitindex_plugins.adapters.anatomy import is_a

_ROUNDING = 1e-4


def refuse_offset(booster: object) -> None:
    """Refuse a LightGBM or XGBoost booster whose first tree shows that it had an offset."""
    lightgbm = is_a(booster, "Booster", "lightgbm")
    had_offset = False
    with suppress(Exception):
        had_offset = _has_init_score(booster) if lightgbm else _has_base_margin(booster)
    if had_offset:
        raise fi.InputError(
            "The booster's first tree shows that it was trained with an offset "
            f"({'init_score' if lightgbm else 'base_margin'}), which it does not keep. Pass its "
            'raw scores with the offset added, as fi.Predictions(values, scale="logit").'
        )


def _has_init_score(booster: object) -> bool:
    """Whether a LightGBM booster was trained with `init_score`.

    Without one, LightGBM adds the mean to the first tree, and then stores its shrinkage as 1.
    """
    tree = trees.first_tree(booster)
    if tree["objective"].split()[0] not in ("binary", "cross_entropy", "multiclass"):
        return False
    if tree["boosting"] != "gbdt" or tree["boost_from_average"] != "1" or tree["shrinkage"] == "1":
        return False
    # That leaves an offset, or classes of exactly equal weight, whose mean is a score of 0.
    if abs(float(tree["internal_value"].split()[0])) < _ROUNDING * float(tree["shrinkage"]):
        return False
    # Even with such classes, the root of a sampled or reweighted tree has something to add.
    sampled = int(tree["bagging_freq"]) or tree["data_sample_strategy"] == "goss"
    reweighted = float(tree["scale_pos_weight"]) != 1 or tree["is_unbalance"] == "1"
    return not (sampled or reweighted or tree["use_quantized_grad"] == "1")


def _has_base_margin(booster: object) -> bool:
    """Whether an XGBoost booster was trained with `base_margin`.

    Without one, every row starts from the mean. So each row has the same Hessian, and the first
    tree's root has nothing to add.
    """
    learner = trees.learner(booster)
    objective = learner["objective"]
    model_settings = learner["learner_model_param"]
    tree_settings = learner["gradient_booster"]["tree_train_param"]
    if (
        objective["name"] not in ("binary:logistic", "reg:logistic")
        or model_settings["boost_from_average"] != "1"
        or float(objective["reg_loss_param"]["scale_pos_weight"]) != 1
        or float(tree_settings["subsample"]) != 1
        or float(tree_settings["alpha"]) != 0
        or float(tree_settings["max_delta_step"]) != 0
        or not learner["metrics"]  # It was read from a model file, which lacks those settings.
    ):
        return False
    tree = trees.first_tree(booster)
    p = float(model_settings["base_score"].strip("[]"))
    # If each row has the Hessian p(1 - p), this is a whole number of rows in every node.
    rows_in_node = np.array(tree["sum_hessian"]) / (p * (1 - p))
    if np.allclose(rows_in_node, rows_in_node.round(), rtol=1e-5, atol=0.01):
        return False
    # Before version 3, the start is one Newton step from 0.5 towards the mean, and the root makes
    # up the shortfall.
    shortfall = 0.5 + math.log(p / (1 - p)) / 4 - p
    root_hessian = tree["sum_hessian"][0]
    penalty = float(tree_settings["lambda"])
    roots_without_offset = (0, shortfall * rows_in_node[0] / (root_hessian + penalty))
    return all(abs(tree["base_weights"][0] - root) > _ROUNDING for root in roots_without_offset)
