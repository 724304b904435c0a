# Writes mediation.json: products of lm coefficients for data.csv.
# Run from this directory: Rscript make_mediation.R
d <- read.csv("data.csv", stringsAsFactors = TRUE)
fit <- function(formula, ...) coef(lm(formula, d, ...))
list_estimates <- function(...) lapply(unname(c(...)), function(value) list(estimate = value))
list_t_intervals <- function(model, terms) {
  table <- cbind(coef(summary(model)), confint(model))[terms, c(1, 2, 4, 5, 6), drop = FALSE]
  dimnames(table) <- list(NULL, c("estimate", "std_error", "p_value", "ci_low", "ci_high"))
  as.data.frame(table)
}
typical <- mean(d$u) + c(-1, 0, 1) * sd(d$u)
cases <- list()

outcome <- lm(y ~ x + z + v + u, d)
b <- coef(outcome)
products <- c(fit(z ~ x + u)["x"] * b["z"], fit(v ~ x + u)["x"] * b["v"])
cases$parallel <- list(
  indirect = list_estimates(products), total_indirect = list_estimates(sum(products)),
  direct = list_t_intervals(outcome, "x"), total = list_t_intervals(lm(y ~ x + u, d), "x"))

b <- fit(y ~ x + z + v)
a <- fit(z ~ x)["x"]
second <- fit(v ~ x + z)
cases$serial <- list(
  indirect = list_estimates(a * b["z"], second["x"] * b["v"], a * second["z"] * b["v"]),
  total = list_t_intervals(lm(y ~ x, d), "x"))

a <- fit(z ~ x * u)
b <- fit(y ~ x + z)
products <- (a["x"] + a["x:u"] * typical) * b["z"]
cases$first_stage <- list(
  indirect = list_estimates(products), total = list_estimates(products + b["x"]),
  moderation_index = list_estimates(a["x:u"] * b["z"]))

b <- fit(y ~ x * u + z)
cases$first_stage_and_direct <- list(
  direct = list_estimates(b["x"] + b["x:u"] * typical),
  total = list_estimates(fit(y ~ x * u)["x"] + fit(y ~ x * u)["x:u"] * typical),
  moderation_index = list_estimates(a["x:u"] * b["z"]))

a <- fit(z ~ x)["x"]
b <- fit(y ~ x + z * h)
cases$second_stage <- list(
  indirect = list_estimates(a * b["z"], a * (b["z"] + b["z:hq"])),
  moderation_index = list_estimates(a * b["z:hq"]))

levels <- c("gb", "gc")
outcome <- lm(y ~ g + log(z), d, weights = w)
cases$factor <- list(
  indirect = list_estimates(coef(lm(log(z) ~ g, d, weights = w))[levels] * coef(outcome)["log(z)"]),
  direct = list_t_intervals(outcome, levels),
  total = list_t_intervals(lm(y ~ g, d, weights = w), levels))
jsonlite::write_json(cases, "mediation.json", auto_unbox = TRUE, digits = 12)
