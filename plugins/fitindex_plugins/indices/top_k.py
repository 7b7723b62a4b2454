import fitindex as fi
from fitindex.numerics import Array, check_whole
from fitindex_plugins.shared.confusion import among_likeliest, with_wilson


@fi.fit_index(
    label="Top-k accuracy",
    in_text="top-k accuracy",
    aliases=["top_k_accuracy"],
    subsample=True,
    group="classification",
    order=1.2,
    better="higher",
    range=(0, 1),
    multiclass=True,
    default=False,
    by_centre=True,
    scale="logit",
)
def top_k(bundle: fi.Bundle, *, k: int = 2) -> fi.Result:
    """The share of subjects whose class is among the `k` likeliest.

    If the class is tied with others for the last places, the subject counts in proportion.
    """
    check_whole("k", k, 1)
    if bundle.n_classes <= max(k, 2):
        raise fi.Undefined(
            fi.Note("needs_classes", f"Top-{k} accuracy needs more than {max(k, 2):,} classes.")
        )

    def credit(class_number: Array, score: Array) -> Array:
        return among_likeliest(class_number, score, k)

    share = bundle.estimate(credit, proper=True)
    return with_wilson(bundle, share, bundle.n, aside=f"(top {k})")
