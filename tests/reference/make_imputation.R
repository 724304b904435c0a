# Writes imputation.json: five completions of data.csv by mice, and the fits that mice pools.
# Run from this directory: Rscript make_imputation.R
library(mice)
set.seed(1)
d <- read.csv("data.csv", stringsAsFactors = TRUE)[c("y", "x", "z", "g")]
# The tests blank the same cells.
d$x[seq(2, nrow(d), 4)] <- NA
d$g[seq(3, nrow(d), 5)] <- NA
d$event <- as.integer(d$y > median(d$y))
imputed <- mice(d, m = 5, printFlag = FALSE)

describe <- function(full, without_g, null) {
  pooled <- pool(full)
  table <- summary(pooled, conf.int = TRUE)
  test <- function(reduced) {
    result <- D1(full, reduced)$result
    list(f_value = result[1], df = result[2], df_denominator = result[3], p_value = result[4])
  }
  list(
    coefficients = data.frame(
      estimate = table$estimate, std_error = table$std.error, df = table$df,
      p_value = table$p.value, ci_low = table$`2.5 %`,
      fraction_missing_information = pooled$pooled$fmi
    ),
    g_test = test(without_g),
    overall_test = test(null)
  )
}
linear <- with(imputed, lm(y ~ x + z + g))
result <- list(
  draws = list(x = unname(t(imputed$imp$x)), g = unname(t(sapply(imputed$imp$g, as.character)))),
  linear = describe(linear, with(imputed, lm(y ~ x + z)), with(imputed, lm(y ~ 1))),
  logistic = describe(
    with(imputed, glm(event ~ z + g, binomial, epsilon = 1e-14)),
    with(imputed, glm(event ~ z, binomial)),
    with(imputed, glm(event ~ 1, binomial))
  ),
  summary = list(
    r_squared = pool.r.squared(linear)[1],
    r_squared_adj = pool.r.squared(linear, adjusted = TRUE)[1]
  )
)
jsonlite::write_json(result, "imputation.json", digits = NA, auto_unbox = TRUE)
