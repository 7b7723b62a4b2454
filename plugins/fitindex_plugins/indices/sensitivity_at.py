import fitindex as fi
from fitindex_plugins.shared.at_target import highest_sensitivity
from fitindex_plugins.shared.operating_point import check_share, flagging_at_most, with_cutoff
from fitindex_plugins.shared.roc_view import RocView


@fi.fit_index(
    label="Sensitivity at a target",
    in_text="sensitivity at a target",
    aliases=["recall_at"],
    group="ranking",
    order=11,
    better="higher",
    range=(0, 1),
    needs=["both_classes"],
    default=False,
    by_rank=True,
    given_outcome=lambda options: options["ppv"] is None,
    scale="logit",
)
def sensitivity_at(
    bundle: fi.Bundle, *, specificity: float | None = None, ppv: float | None = None
) -> fi.Result:
    """The highest sensitivity of any cutoff that reaches a `specificity`, or else a `ppv`.

    With neither it is at a specificity of 0.9. Ties stay whole, and nothing is interpolated. The
    cutoff is the lowest that reaches the specificity, as for `fi.Cutoff`, or at a PPV the highest
    that gives this sensitivity. The interval allows for its being chosen on these rows.
    """
    if specificity is not None and ppv is not None:
        raise fi.InputError("Give specificity or ppv, not both. For both, name the index twice.")
    by_ppv = ppv is not None
    if by_ppv:
        target = check_share("ppv", ppv)
    else:
        target = check_share("specificity", 0.9 if specificity is None else specificity)
    result, point = highest_sensitivity(RocView(bundle), target, by_ppv=by_ppv)
    if bundle.values_only:
        return result
    if by_ppv:
        return with_cutoff(bundle, result, point, f"PPV {target:g}")
    lowest_cutoff = flagging_at_most(bundle, 1 - target, non_events_only=True)
    return with_cutoff(bundle, result, lowest_cutoff, f"specificity {target:g}")
