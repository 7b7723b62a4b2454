import math

import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes, in_quotes


@fi.report_warning(
    label="Sample size",
    order=50,
    multiclass=True,
    prediction_only=["small_sample"],
    references=["Riley et al. (2019)"],
    supports=["design", "censoring", "imputations", "validation"],
)
def few_events(view: fi.View) -> Outcomes:
    """A fit has fewer subjects than Riley's criterion asks for, or an outcome has under 20."""
    overfitting = view.each(_overfitting_note)
    # The note on a rare outcome stays beside the other, as it bears on coefficients too.
    return {
        model: fi.Note.of(rare_outcome, overfitting.get(model, ""))
        for model, rare_outcome in view.each(_rare_outcome_note).items()
    }


def _overfitting_note(bundle: fi.Bundle) -> str:
    """A note if a fit that is scored on its training rows fails Riley's criterion."""
    if bundle.new_data:
        return ""
    size = bundle.sample_size
    if size.enough:
        return ""
    noun = "parameters" if size.slopes > 1 else "parameter"
    parameters = f"{size.slopes:,} predictor {noun}"
    if math.isinf(size.needed):
        reason = f"it fits no better than {parameters} would by chance"
    else:
        design = " under this sampling design" if bundle.design_based else ""
        reason = (
            f"for {parameters}{design}, Riley's criterion asks for about {size.needed:,.0f} "
            f"subjects, and there are {size.subjects:,.0f}"
        )
    finding = f"Model {{model}} is likely to be overfitted: {reason}."
    return fi.Note("small_sample", finding, model=in_quotes(bundle.model))


def _rare_outcome_note(bundle: fi.Bundle) -> str:
    """A note if an outcome has under 20 subjects. Of many classes, absent ones are ignored."""
    if bundle.n_classes == 2:
        non_events, events = bundle.class_subjects
        n_rarest = round(min(non_events, events))
        noun = "event{s}" if events <= non_events else "non-event{s}"
    else:
        n_rarest = round(min(count for count in bundle.class_subjects if count))
        noun = "subject{s} in the rarest class"
    if n_rarest >= 20:
        return ""
    count = f"{n_rarest} {noun.format(s='' if n_rarest == 1 else 's')}"
    return fi.Note("few_events", f"The data has only {count}, so every estimate is imprecise.")
