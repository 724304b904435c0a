# Writes panel.json: fixest 0.14's answers for absorbed factors and two-way clusters.
# Run it from this folder.
library(fixest)
d <- read.csv("data.csv")
cases <- list(
  list(formula = "y ~ x + z | site + k", standard_errors = "classical"),
  list(formula = "y ~ x + z | site + k + g", standard_errors = "HC1", weights = "w"),
  list(formula = "y ~ x + z | site^h + k", standard_errors = list(cluster = "site")),
  list(formula = "y ~ x + z | site^k", standard_errors = list(cluster = "k"), weights = "w"),
  list(formula = "y ~ x + z | site + g", standard_errors = list(cluster = c("site", "k"))),
  list(formula = "y ~ x", standard_errors = list(cluster = c("site", "k"))),
  list(formula = "y ~ x + z + u + v", standard_errors = list(cluster = c("g", "k")))
)
answer <- function(case) {
  errors <- case$standard_errors
  vcov <- if (is.list(errors)) reformulate(errors$cluster) else if (errors == "HC1") "hetero" else "iid"
  weights <- if (is.null(case$weights)) NULL else d[[case$weights]]
  repaired <- FALSE
  fit <- withCallingHandlers(
    feols(as.formula(case$formula), d, vcov = vcov, weights = weights, fixef.tol = 1e-11, notes = FALSE),
    warning = function(w) repaired <<- grepl("positive", conditionMessage(w))
  )
  summary <- list(n = nobs(fit), r_squared = r2(fit, "r2"), r_squared_adj = r2(fit, "ar2"))
  if (!is.null(fit$fixef_vars)) summary$r_squared_within <- r2(fit, "wr2")
  table <- data.frame(estimate = coef(fit), std_error = se(fit), p_value = pvalue(fit), row.names = NULL)
  list(config = case, repaired = repaired, model = list(summary = summary, coefficients = table))
}
jsonlite::write_json(lapply(cases, answer), "panel.json", auto_unbox = TRUE, digits = NA)
