# The specificity at a sensitivity, from pROC, for tests/plugins/indices/test_diagnostic.py.
pima <- read.csv("tests/data/pima.csv")
for (model in c("a", "coarse")) {
  curve <- pROC::roc(pima$outcome, pima[[model]], levels = c(0, 1), direction = "<")
  # At a given sensitivity coords interpolates across a tie, so take the best of its own points.
  points <- pROC::coords(curve, "all")
  for (target in c(0.5, 0.9, 0.95)) {
    best <- max(points$specificity[points$sensitivity >= target])
    interpolated <- pROC::coords(curve, target, input = "sensitivity")$specificity
    cat(model, target, format(c(best, interpolated), digits = 10), "\n")
  }
}
