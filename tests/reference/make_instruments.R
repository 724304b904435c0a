# Writes instruments.csv, and instruments.json with the answers of fixest 0.14, and of lm with
# sandwich for the regressions that define the other tests. Run it from this directory.
library(fixest)
set.seed(24)
n <- 240
draw <- function() round(rnorm(n), 3)
d <- data.frame(
  firm = rep(1:30, each = 8), year = rep(1:8, 30), x = draw(), z = draw(), u = draw(), v = draw(),
  noise = draw(), g = sample(c("a", "b", "c"), n, TRUE), w = round(runif(n, 0.5, 3), 2)
)
confounder <- rnorm(n) + rnorm(30, 0, 0.5)[d$firm]
d$d <- round(with(d, 0.8 * z + 0.5 * u + 0.3 * x + confounder) + rnorm(n), 3)
d$e <- round(with(d, 0.9 * v - 0.5 * u + confounder) + rnorm(n), 3)
d$y <- round(with(d, 2 + 0.5 * d - x + (g == "b") + confounder + rnorm(n) * exp(z / 3)), 3)
write.csv(d, "instruments.csv", row.names = FALSE)

cases <- list(
  list(formula = "y ~ x + g | d ~ z + u", standard_errors = "classical"),
  list(formula = "y ~ 1 | d ~ z + g", standard_errors = "HC1", weights = "w"),
  list(formula = "y ~ x | d + e ~ z + u + v", standard_errors = "classical"),
  list(formula = "y ~ x | firm | d ~ z + u", standard_errors = "classical"),
  list(formula = "y ~ x | firm + year | d ~ z + u", standard_errors = list(cluster = "firm"), weights = "w"),
  list(formula = "y ~ x | d ~ z", standard_errors = list(cluster = c("firm", "year")))
)
fit_case <- function(case) {
  errors <- case$standard_errors
  vcov <- if (is.list(errors)) reformulate(errors$cluster) else if (errors == "HC1") "hetero" else "iid"
  weights <- if (is.null(case$weights)) NULL else d[[case$weights]]
  fit <- feols(as.formula(case$formula), d, vcov = vcov, weights = weights, fixef.tol = 1e-11)
  first_stage <- lapply(unname(fit$iv_first_stage), function(stage) {
    list(f_value = wald(stage, fit$iv_inst_names_xpd, vcov = vcov, print = FALSE)$stat)
  })
  instruments <- list(first_stage = first_stage)
  if (identical(errors, "classical")) {
    instruments$sargan <- list(chi_square = fitstat(fit, "sargan")$sargan$stat)
    instruments$wu_hausman <- list(f_value = fitstat(fit, "wh")$wh$stat)
  }
  table <- data.frame(estimate = coef(fit), std_error = se(fit), p_value = pvalue(fit), row.names = NULL)
  list(config = case, model = list(coefficients = table, instruments = instruments))
}
compute_wald_f <- function(fit, names) {
  b <- coef(fit)[names]
  c(b %*% solve(sandwich::vcovHC(fit, "HC1")[names, names], b)) / length(names)
}
find_limit <- function(bracket) {
  uniroot(function(beta) {
    compute_wald_f(lm(I(y - beta * d) ~ x + z + u, d), c("z", "u")) - qf(0.95, 2, n - 4)
  }, bracket, tol = 1e-12)$root
}
first <- lm(d ~ x + z + u, d)
second <- lm(y ~ fitted(first) + x, d)
estimate <- coef(second)[[2]]
second$residuals <- with(d, y - c(cbind(1, d, x) %*% coef(second)))
jsonlite::write_json(list(
  cases = lapply(cases, fit_case),
  robust = list(
    wu_hausman = list(f_value = compute_wald_f(lm(y ~ d + x + resid(first), d), "resid(first)")),
    anderson_rubin = list(ci_low = find_limit(c(-5, estimate)), ci_high = find_limit(c(estimate, 5)))
  ),
  hc3 = unname(sqrt(diag(sandwich::vcovHC(second, "HC3"))))
), "instruments.json", auto_unbox = TRUE, digits = NA)
