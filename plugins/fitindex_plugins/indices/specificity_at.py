import fitindex as fi
from fitindex_plugins.shared.at_target import highest_sensitivity
from fitindex_plugins.shared.operating_point import check_share, finding_at_least, with_cutoff
from fitindex_plugins.shared.roc_view import RocView


@fi.fit_index(
    label="Specificity at a target",
    given_outcome=True,
    in_text="specificity at a target",
    group="ranking",
    order=11.5,
    better="higher",
    range=(0, 1),
    needs=["both_classes"],
    default=False,
    references=["Linnet (1987)"],
    by_rank=True,
    scale="logit",
)
def specificity_at(bundle: fi.Bundle, *, sensitivity: float = 0.9) -> fi.Result:
    """The highest specificity of any cutoff that reaches a `sensitivity`.

    It is `sensitivity_at` with the classes swapped and the scores reversed. Ties stay whole, and
    nothing is interpolated. The cutoff is the highest that reaches the sensitivity, as for
    `fi.Cutoff`. The interval allows for its being chosen on these rows.
    """
    target = check_share("sensitivity", sensitivity)
    result, _ = highest_sensitivity(RocView(bundle, mirrored=True), target)
    if bundle.values_only:
        return result
    return with_cutoff(bundle, result, finding_at_least(bundle, target), f"sensitivity {target:g}")
