import math
from typing import Literal

from scipy import special

import fitindex as fi
from fitindex_plugins.shared.deciles import RiskGroups, risk_groups, run_test


@fi.fit_index(
    label="Large-sample Hosmer-Lemeshow",
    in_text="large-sample Hosmer-Lemeshow test",
    group="goodness_of_fit",
    order=2,
    range=(0, math.inf),
    kind="test",
    needs=["probabilities"],
    default=False,
    references=["Nattino, Pennell and Lemeshow (2020)"],
    method="the large-sample Hosmer-Lemeshow test",
)
def hosmer_lemeshow_large(
    bundle: fi.Bundle, *, rule: Literal["sas", "stata", "r"] = "sas", groups: int = 10
) -> fi.Result:
    """The Hosmer-Lemeshow statistic, tested against misfit that is too small to matter.

    The reference is a noncentral chi-square with noncentrality N (q - df) / 10^6, where q is the
    0.95 quantile of chi-square on df. So the misfit tolerated is that which would be just
    significant in a million subjects. Its options are set apart from `hosmer_lemeshow`'s.
    """
    from scipy.stats import ncx2

    def test(table: RiskGroups) -> fi.Result:
        statistic = table.statistic
        df = table.df
        noncentrality = bundle.n * (special.chdtri(df, 0.05) - df) / 1e6
        return fi.Result(
            statistic,
            df=df,
            p_value=float(ncx2.sf(statistic, df, noncentrality)),
            statistic=f"chi2({df:g}, noncentrality {noncentrality:.3g}) = {statistic:,.2f}",
        )

    return run_test(bundle, risk_groups(bundle, rule, groups), test)
