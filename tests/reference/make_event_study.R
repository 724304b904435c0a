# Writes event_study.csv and event_study.json: a staggered event study, fitted by fixest.
# Run from this directory: Rscript make_event_study.R
library(fixest)
set.seed(21)
d <- expand.grid(year = 1:8, unit = 1:30)
start <- c(4, 5, 6, NA, NA)[d$unit %% 5 + 1]
d$treated <- as.integer(!is.na(start))
d$since <- ifelse(is.na(start), -1, d$year - start)
d$x <- round(rnorm(240), 2)
d$y <- round(0.4 * (d$since + 1) * (d$since >= 0) + d$x + rnorm(30)[d$unit] + rnorm(240), 2)
write.csv(d, "event_study.csv", row.names = FALSE)

describe <- function(formula, lead_count) {
  model <- feols(formula, d, cluster = ~unit)
  is_period <- names(coef(model)) != "x"
  b <- coef(model)[is_period]
  v <- vcov(model)[is_period, is_period]
  leads <- seq_len(lead_count)
  weights <- replace(rep(1 / (length(b) - lead_count), length(b)), leads, 0)
  list(
    pre_trend = list(df = lead_count, f_value = drop(b[leads] %*% solve(v[leads, leads], b[leads])) / lead_count),
    average_effect = list(estimate = sum(weights * b), std_error = sqrt(drop(weights %*% v %*% weights))),
    path = unname(b)
  )
}
results <- list(
  staggered = describe(y ~ i(since, ref = -1) + x | unit + year, 4),
  by_group = describe(y ~ i(year, treated, ref = 3) + x | unit + year, 2)
)
jsonlite::write_json(results, "event_study.json", digits = 10, auto_unbox = TRUE)
