# Writes mmrm.json from mmrm.csv. Run from this directory: Rscript make_mmrm.R
suppressMessages({library(mmrm); library(jsonlite)})
d <- read.csv("mmrm.csv", stringsAsFactors = TRUE)
d$id <- factor(d$id)
fit_case <- function(formula) {
  fit <- mmrm(formula, d)
  table <- unname(summary(fit)$coefficients)
  list(log_likelihood = as.numeric(logLik(fit)),
       estimate = table[, 1], std_error = table[, 2], df = table[, 3])
}
write_json(list(unstructured = fit_case(mood ~ arm * visit + age + us(visit | id)),
                ar1 = fit_case(mood ~ arm * visit + age + ar1(visit | id))),
           "mmrm.json", auto_unbox = TRUE, digits = NA)
