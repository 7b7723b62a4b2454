"""Three formulas on the same rows: the matrix, the tests between them, and an honest estimate."""

import fitindex as fi

titanic = fi.titanic()
models = {
    "sex": "survived ~ sex",
    "class": "survived ~ sex + C(pclass)",
    "full": "survived ~ sex * C(pclass) + cr(age, df=4, constraints='center')",
}
result = fi.compare(models, titanic)
print(result.render(show=["matrix", "pairs", "terms"]), end="\n\n")
print(fi.validate(models, titanic, indices=["auc", "brier", "calibration_slope"], seed=1))
