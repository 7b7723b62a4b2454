# The index of prediction accuracy, from riskRegression, for tests/plugins/indices/test_diagnostic.py.
library(riskRegression)
library(prodlim)
library(survival)
gbsg <- read.csv("tests/data/gbsg.csv")
scores <- Score(list(a = gbsg$a, b = gbsg$b), Hist(days, status) ~ 1, gbsg, times = 1500.5,
                metrics = "brier", summary = "ipa", cens.model = "km")
print(scores$Brier$score$IPA, digits = 10)
