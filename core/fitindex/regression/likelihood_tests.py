"""Likelihood-ratio tests between nested fits, in the form that their design or penalty needs."""

import math
from collections.abc import Sequence

from scipy import special

from fitindex.arrays import Array
from fitindex.bundle.fit import Test, f_statistic
from fitindex.data.design import SamplingDesign
from fitindex.errors import Undefined
from fitindex.methods import Method
from fitindex.notes import Note
from fitindex.regression.fitting.dropping import Loss, losses, without
from fitindex.regression.fitting.fit import Fit
from fitindex.regression.fitting.profile import Profile
from fitindex.regression.fitting.sandwich import design_effects

NO_PROFILE = Note("needs_independence", "A profile likelihood cannot allow for a sampling design.")


CHI_SQUARE = Method("the likelihood-ratio chi-square test", "Wilks (1938)")
PENALISED_CHI_SQUARE = Method("the penalised likelihood-ratio test", "Heinze and Schemper (2002)")
_RAO_SCOTT = "Rao and Scott (1984)", "Lumley and Scott (2014)"
RAO_SCOTT = Method("Rao and Scott's F test of the likelihood ratio", *_RAO_SCOTT)
CORRECTED_RAO_SCOTT = Method(
    f"{RAO_SCOTT}, with Mancl and DeRouen's covariance", *_RAO_SCOTT, "Mancl and DeRouen (2001)"
)


def chi_square(loss: Loss) -> Test:
    """Refer a likelihood-ratio statistic to the chi-square distribution."""
    if math.isnan(loss.statistic):
        raise Undefined(
            Note("not_converged", "One of the fits needed for the test did not converge.")
        )
    if not loss.df:
        raise Undefined(Note("aliased", "The term is aliased (collinear) with the other terms."))
    return Test(*loss, float(special.chdtrc(loss.df, loss.statistic)))._by(CHI_SQUARE)


def dropping_tests(
    fitted: Fit, groups: Sequence[Array], sampling: SamplingDesign | None
) -> list[Test | str]:
    """The test for dropping each group of design columns, or the reason that it has none."""
    tests: list[Test | str] = []
    # Without a design or a penalty only the statistics are needed, and they are found together.
    plain_losses = losses(fitted, groups) if sampling is None and not fitted.penalty else None
    for position, group in enumerate(groups):
        try:
            if plain_losses is not None:
                tests.append(chi_square(plain_losses[position]))
            elif not fitted.penalty:
                tests.append(likelihood_ratio(fitted, without(fitted, group), sampling))
            elif sampling is None:
                tests.append(chi_square(Profile(fitted).dropping(group))._by(PENALISED_CHI_SQUARE))
            else:
                tests.append(NO_PROFILE)
        except Undefined as reason:
            tests.append(reason.note)
    return tests


def likelihood_ratio(larger: Fit, smaller: Fit, sampling: SamplingDesign | None = None) -> Test:
    """The test between two nested fits. Under a sampling design it is Rao and Scott's."""
    unadjusted = chi_square(Loss.between(larger, smaller))
    if sampling is None:
        return unadjusted
    statistic, df, _ = unadjusted
    effects = design_effects(larger, smaller.basis.design, sampling)
    if len(effects) != df or not effects.sum() > 0:
        raise Undefined(Note("separation", "The design-based test is undefined under separation."))
    # Satterthwaite's approximation, as an F test that allows for the effects being estimated.
    f_ratio = statistic / effects.sum()
    numerator_df = effects.sum() ** 2 / (effects @ effects)
    test = Test(float(f_ratio * df), df, float(special.fdtrc(numerator_df, sampling.df, f_ratio)))
    method = CORRECTED_RAO_SCOTT if sampling.corrects_leverage else RAO_SCOTT
    return test._by(method, f_statistic(f_ratio, numerator_df, sampling.df))
