# Writes repeated.csv and repeated.json: covariances over visits by nlme::gls. Run from this directory.
suppressMessages({ library(nlme); library(jsonlite) })
set.seed(5)
d <- expand.grid(index = 1:4, id = 1:48)
d$week <- c(0, 2, 6, 12)[d$index]
d$visit <- factor(paste0("w", d$week), paste0("w", c(0, 2, 6, 12)))
d$arm <- c("control", "drug")[1 + d$id %% 2]
d$age <- round(rnorm(48, 50, 10))[d$id]
d$w <- sample(3, nrow(d), TRUE)
covariance <- 0.7^abs(outer(1:4, 1:4, "-")) * outer(3:6, 3:6)
errors <- as.vector(t(chol(covariance)) %*% matrix(rnorm(nrow(d)), 4))
d$score <- round(20 + 0.1 * d$age - 0.5 * d$week * (d$arm == "drug") + errors, 2)
d <- d[d$index <= sample(1:4, 48, TRUE, c(1, 1, 2, 10))[d$id] & runif(nrow(d)) > 0.08, ]
write.csv(d[-1], "repeated.csv", row.names = FALSE, quote = FALSE)

control <- glsControl(tolerance = 1e-10, msMaxIter = 1000)
complete_id <- as.character(d$id[ave(d$id, d$id, FUN = length) == 4][1])
fit_case <- function(covariance, correlation, variances = NULL, weights = NULL, method = "REML") {
  fit <- gls(score ~ arm * visit + age, d, correlation, variances, method = method, control = control)
  list(covariance = covariance, weights = weights, estimation = tolower(method),
       estimate = as.list(coef(fit)), std_error = as.list(sqrt(diag(vcov(fit)))),
       log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit),
       matrix = if (is.null(weights)) unclass(getVarCov(fit, individual = complete_id))[, ],
       normalized = head(as.vector(residuals(fit, type = "normalized")), 8))
}
write_json(list(
  fit_case("unstructured", corSymm(form = ~ index | id), varIdent(form = ~ 1 | visit)),
  fit_case("ar1", corAR1(form = ~ index | id)),
  fit_case("compound_symmetry", corCompSymm(form = ~ 1 | id)),
  fit_case("ar1", corAR1(form = ~ index | id), varFixed(~ I(1 / w)), "w"),
  fit_case("unstructured", corSymm(form = ~ index | id), varIdent(form = ~ 1 | visit), method = "ML")),
  "repeated.json", auto_unbox = TRUE, digits = 10, null = "null")
