# Writes the files of tests/plugins/readers/test_r_files.py. Run it in this folder: Rscript make.R
visits <- data.frame(
  id = 1:4,
  count = c(3L, NA, 0L, -2L),
  dose = c(0.5, NA, NaN, 2),
  smoker = c(TRUE, NA, FALSE, TRUE),
  died = c(TRUE, FALSE, FALSE, TRUE),
  town = c("Z\u00fcrich", NA, "NA", iconv("Malm\u00f6", "UTF-8", "latin1")),
  race = factor(c("white", "other", NA, "black"), c("white", "black", "other", "unused")),
  grade = ordered(c("low", "high", "mid", NA), c("low", "mid", "high")),
  asked = addNA(factor(c("b", NA, "a", "a"))),
  sorted = sort(factor(c("y", "x", "y", "x"), c("y", "x"))),
  code = as.character(1:4),
  seen = as.Date(c("2020-02-29", NA, "1969-12-31", "9999-12-31")),
  at = as.POSIXct(c("2021-07-01 12:30:00.5", NA, "2021-01-01 00:00:00", NA), "America/New_York"),
  stay = as.difftime(c(1, 2, NA, 4), units = "weeks")
)
visits$z <- scale(c(1, 1, 3, 3), scale = FALSE)
visits$pair <- matrix(1:8, 4)
visits$items <- list(1, "a", NULL, 1:3)
saveRDS(visits, "visits.rds")

survey <- tibble::tibble(
  region = haven::labelled(c(2, 1, 3, NA), c(North = 1, South = 2, East = 3), "Region of birth"),
  agrees = haven::labelled_spss(
    c(1, 2, 9, 98), c(Yes = 1, No = 2, Refused = 9),
    na_values = 9, na_range = c(90, 99)
  ),
  age = structure(c(30, 40, 50, 60), label = "Age in years"),
  serial = bit64::as.integer64(c("9007199254740993", "1", NA, "-5"))
)
saveRDS(survey, "survey.rds", compress = "xz")

small <- data.table::data.table(y = c(0, 1, 0, 1), x = c(1, 2, 3, 4))
fit <- glm(y ~ x, binomial, small)
halt <- compiler::cmpfun(function(x) stop("This must never run."))
place <- new.env()
place$self <- place
save(halt, fit, place, small, file = "one.RData")
save(small, survey, file = "two.rda", compress = "bzip2")
save(halt, place, file = "none.rda")

# An old file does not say what its encoding is.
saveRDS(data.frame(town = "Malm\xf6"), "old.rds", version = 2)
