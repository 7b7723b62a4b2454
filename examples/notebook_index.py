"""An index defined on the spot, as in a notebook. It gets bootstrap intervals like any other."""

import fitindex as fi


@fi.fit_index(label="Cost per subject", better="lower")
def cost(bundle, *, miss=5.0):
    """The mean cost of acting at the cutoff, where a false alarm costs 1."""
    cutoff = bundle.cutoff
    return bundle.mean(lambda y, p: miss * y * (p < cutoff) + (1 - y) * (p >= cutoff))


result = fi.compare(
    {"fare": "survived ~ fare", "fare, sex": "survived ~ fare + sex"},
    fi.titanic(),
    plugins=[cost],
    indices=["auc", "cost"],
    options={"cost": {"miss": 2}},
    cutoff=1 / 3,
)
print(result.bootstrap(200, seed=1))
