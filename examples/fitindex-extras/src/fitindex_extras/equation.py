from dataclasses import dataclass

import fitindex as fi


@dataclass
class Equation:
    """A logistic risk equation, as copied from a paper."""

    intercept: float
    slopes: dict[str, float]


@fi.model_adapter(label="Published equation")
def equation(model: object) -> fi.Adapted | None:
    """Lets `fi.compare` take an `Equation` as a model."""
    if not isinstance(model, Equation):
        return None
    slopes, intercept = list(model.slopes.values()), model.intercept
    return fi.Adapted(
        features=list(model.slopes),
        predict=lambda table: fi.Linear(design=table, coefficients=slopes, intercept=intercept),
    )
