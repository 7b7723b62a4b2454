# Write r_contrasts.json, the values of the table `contrasts`.
# Each row is a difference in the linear predictor, its standard error, and any degrees of freedom.
#
#   Rscript tests/data/contrasts.R
suppressMessages(for (name in c("jsonlite", "rms", "survey", "MASS", "nnet")) library(name, character.only = TRUE))
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
read <- function(name) read.csv(file.path(here, name))
exact <- glm.control(epsilon = 1e-14, maxit = 100)
combined <- function(b, covariance, weights) {
  c(sum(weights * b[names(weights)]), sqrt(weights %*% covariance[names(weights), names(weights)] %*% weights))
}
values <- list()

births <- read("birthwt.csv")
fit <- lrm(low ~ rcs(age, c(17, 23, 32)) * smoke + lwt + race, births, eps = 1e-10)
fixed <- list(smoke = 0:1, lwt = 120, race = "white")
values$spline <- do.call(rbind, lapply(c(25, 30), function(age) {
  with(rms::contrast(fit, c(age = age, fixed), c(age = 20, fixed)), unname(cbind(Contrast, SE, Lower, Upper, Pvalue)))
}))

fit <- glm(low ~ age * smoke, binomial("probit"), births, control = exact)
values$probit <- sum(coef(fit)[c("age", "age:smoke")] * 10)

nhanes <- read("nhanes.csv")
design <- svydesign(~psu, strata = ~stratum, weights = ~weight, nest = TRUE, data = nhanes)
fit <- svyglm(high ~ race + female * age + I(age^2), design, family = quasibinomial, control = exact)
difference <- svycontrast(fit, c(age = 2, `I(age^2)` = 8, `female:age` = 2))
values$survey <- unname(c(coef(difference), SE(difference), degf(design)))

housing <- transform(read("housing.csv"), Sat = factor(Sat, c("Low", "Medium", "High")))
weights <- c(InflLow = 1, `InflLow:ContLow` = 1)
fit <- polr(Sat ~ Infl * Cont + Type, housing, Hess = TRUE, control = list(reltol = 1e-14))
values$ordinal <- combined(coef(fit), vcov(fit), weights)
values$ordinal_covariance <- unname(vcov(polr(Sat ~ Cont, housing, Hess = TRUE, control = list(reltol = 1e-14))))
fit <- multinom(Sat ~ Infl * Cont + Type, housing, reltol = 1e-14, maxit = 1000, trace = FALSE)
b <- setNames(as.vector(t(coef(fit))), rownames(vcov(fit)))
values$multinomial <- t(sapply(c("Medium", "High"), function(class) {
  combined(b, vcov(fit), setNames(weights, paste0(class, ":", names(weights))))
}, USE.NAMES = FALSE))

pima <- subset(read("pima_imputed.csv"), imputation > 0)
each <- sapply(split(pima, pima$imputation), function(rows) {
  fit <- glm(type ~ skin * age + glu, binomial, rows, control = exact)
  combined(coef(fit), vcov(fit), c(skin = 20, `skin:age` = 20 * 40))
})
# Rubin's rules for 5 imputations, with Barnard and Rubin's df for 300 rows and 5 coefficients.
between <- (1 + 1 / 5) * var(each[1, ])
total <- mean(each[2, ]^2) + between
observed_df <- 296 / 298 * 295 * (1 - between / total)
values$imputed <- c(mean(each[1, ]), sqrt(total), 1 / ((between / total)^2 / 4 + 1 / observed_df))

write_json(values, file.path(here, "r_contrasts.json"), digits = 12, auto_unbox = TRUE, pretty = TRUE)
