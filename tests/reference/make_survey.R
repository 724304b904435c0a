# Writes survey.json: design-based fits to glm.csv, from the survey package.
# Run from this directory: Rscript make_survey.R
library(survey)
options(survey.lonely.psu = "adjust")
d <- read.csv("glm.csv", stringsAsFactors = TRUE)
# The tests derive the same columns. Cluster ids restart in each stratum.
d$stratum <- d$site %% 4
d$psu <- d$site %/% 4
d$population <- 10 + 5 * d$stratum
d$fraction <- 0.1 + 0.2 * d$stratum
d$lonely <- ifelse(d$site == 1, 9, d$stratum)
control <- glm.control(1e-13, 100)

describe <- function(formula, design, family = gaussian()) {
  model <- do.call(svyglm, list(formula, design, family = family, control = control))
  model <- do.call(svyglm, list(formula, design, family = family, control = control,
                                start = coef(model)))
  df <- degf(model$survey.design)
  table <- coef(summary(model, df.resid = df))
  tests <- lapply(attr(terms(formula), "term.labels"), function(term) {
    test <- regTermTest(model, term, df = df)
    list(f_value = c(test$Ftest), df_denominator = df, p_value = c(test$p))
  })
  list(
    summary = list(design_df = df),
    coefficients = data.frame(estimate = table[, 1], std_error = table[, 2], p_value = table[, 4],
                              row.names = NULL),
    fixed_effect_tests = tests
  )
}
full <- svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = d)
cases <- list(
  linear = describe(z ~ x + g, full),
  logistic = describe(ill ~ x + g, full, quasibinomial()),
  poisson = describe(falls ~ x + g + offset(log(years)), full, quasipoisson()),
  subpopulation = describe(z ~ x, subset(full, x > 58)),
  weights = describe(z ~ x + g, svydesign(~1, weights = ~w, data = d)),
  strata = describe(z ~ x + g, svydesign(~1, strata = ~stratum, weights = ~w, data = d)),
  clusters = describe(z ~ x + g, svydesign(~site, weights = rep(1, nrow(d)), data = d)),
  population = describe(z ~ x, svydesign(~psu, strata = ~stratum, weights = ~w, fpc = ~population,
                                         nest = TRUE, data = d)),
  fraction = describe(z ~ x, svydesign(~1, strata = ~stratum, weights = ~w, fpc = ~fraction, data = d)),
  lonely = describe(z ~ x, svydesign(~site, strata = ~lonely, weights = ~w, data = d))
)
mean <- svymean(~z, full, deff = "replace")
cases$mean <- list(coefficients = list(list(estimate = unname(coef(mean)), design_effect = c(unname(deff(mean))))))
jsonlite::write_json(cases, "survey.json", auto_unbox = TRUE, digits = 12)
