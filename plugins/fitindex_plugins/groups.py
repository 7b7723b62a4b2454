"""The headings of the matrix, in order, by the `group` that indices declare."""

GROUPS = {
    "sample": "Sample",
    "likelihood": "Likelihood",
    "goodness_of_fit": "Goodness of fit",
    "pseudo_r2": "Explained variation",
    "ranking": "Discrimination",
    "classification": "Classification",
    "scores": "Probability scores",
    "calibration": "Calibration",
}
