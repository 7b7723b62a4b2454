# The corrected calibration curve in tests/plugins/plots/test_corrected_calibration.py.
# Run from the repository's root: Rscript tests/data/calibrate.R
suppressMessages(library(rms))
births <- read.csv("tests/data/birthwt.csv")
births$race <- factor(births$race)
fit <- lrm(low ~ age + lwt + race + smoke + ht + ui, births, x = TRUE, y = TRUE)
set.seed(1)
curve <- calibrate(fit, B = 2000, predy = c(0.1, 0.2, 0.3, 0.4, 0.5, 0.6))
print(round(unclass(curve)[, c("predy", "calibrated.orig", "optimism", "calibrated.corrected")], 4))
