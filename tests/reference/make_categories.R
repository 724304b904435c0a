# Writes categories.csv, and the answers of ordinal::clm, nnet::multinom and sandwich to it.
# Run from this directory: Rscript make_categories.R
suppressMessages({library(ordinal); library(nnet); library(sandwich); library(jsonlite)})
set.seed(23)
n <- 360
d <- data.frame(
  arm = sample(c("control", "drug"), n, TRUE), ward = sample(c("east", "north", "west"), n, TRUE),
  age = round(rnorm(n, 55, 12)), site = rep(1:40, 9), w = round(runif(n, 0.3, 3), 2),
  shift = round(rnorm(n, 0, 0.5), 2)
)
eta <- 0.04 * (d$age - 55) - 0.7 * (d$arm == "drug") + 0.5 * (d$ward == "west") + rnorm(40, 0, 0.5)[d$site]
d$rating <- 1 + findInterval(eta + rlogis(n), c(-1.2, 0, 1.1))
utility <- cbind(0, eta, 0.3 - 0.5 * eta + 0.6 * (d$ward == "north")) - log(-log(matrix(runif(3 * n), n)))
d$travel <- c("bus", "car", "train")[max.col(utility)]
write.csv(d, "categories.csv", row.names = FALSE, quote = FALSE)
d <- transform(d, rating = ordered(rating), travel = factor(travel), arm = factor(arm), ward = factor(ward))
new_rows <- data.frame(arm = c("drug", "control"), ward = c("west", "east"), age = c(70, 41))

fit_ordinal <- function(formula, weights = rep(1, n)) {
  environment(formula) <- environment()
  clm(formula, data = d, weights = weights, control = clm.control(gradTol = 1e-10))
}
fit_multinomial <- function(formula, weights = rep(1, n)) {
  environment(formula) <- environment()
  multinom(formula, d, weights = weights, reltol = 1e-16, maxit = 2000, trace = FALSE, Hess = TRUE)
}
predict_ordinal <- function(m, rows) predict(m, rows[c("arm", "ward", "age")])$fit
predict_multinomial <- function(m, rows) predict(m, rows, "probs")
standardize <- function(m, predict_rows) {
  t(sapply(levels(d$ward), function(level) colMeans(predict_rows(m, transform(d, ward = factor(level, levels(ward)))))))
}
test_terms <- function(fit, response) {
  full <- logLik(fit(reformulate(c("arm", "ward", "age"), response)))
  sapply(c("arm", "ward", "age"), function(term) {
    2 * as.numeric(full - logLik(fit(reformulate(setdiff(c("arm", "ward", "age"), term), response))))
  })
}
# sandwich has no methods for multinom, so these give it the scores and the bread.
estfun.multinom <- function(x, ...) {
  residuals <- (class.ind(d$travel) - fitted(x))[, -1] * c(x$weights)
  do.call(cbind, lapply(1:2, function(k) residuals[, k] * model.matrix(~ arm + ward + age, d)))
}
bread.multinom <- function(x, ...) vcov(x) * n
get_errors <- function(covariance) unname(sqrt(diag(covariance)))
summarize <- function(m, estimates) list(
  estimate = unname(estimates), std_error = get_errors(vcov(m)), log_likelihood = as.numeric(logLik(m)),
  aic = AIC(m), hc0 = get_errors(sandwich(m)),
  clustered = get_errors(vcovCL(m, cluster = d$site, type = "HC0"))
)
# Brant (1990), from one glm for each threshold.
compute_brant <- function() {
  x <- model.matrix(~ arm + ward + age, d)
  fits <- lapply(1:3, function(j) glm.fit(x, as.integer(d$rating) > j, family = binomial(), control = list(epsilon = 1e-13)))
  p <- sapply(fits, fitted)
  inverse <- function(j) solve(crossprod(x, x * p[, j] * (1 - p[, j])))
  block <- function(j, l) (inverse(j) %*% crossprod(x, x * (p[, max(j, l)] - p[, j] * p[, l])) %*% inverse(l))[-1, -1]
  covariance <- do.call(rbind, lapply(1:3, function(j) do.call(cbind, lapply(1:3, function(l) block(j, l)))))
  contrasts <- cbind(1, -diag(2)) %x% diag(4)
  differences <- contrasts %*% unlist(lapply(fits, function(fit) coef(fit)[-1]))
  drop(t(differences) %*% solve(contrasts %*% covariance %*% t(contrasts), differences))
}

ordinal <- fit_ordinal(rating ~ arm + ward + age)
weighted_ordinal <- fit_ordinal(rating ~ arm + ward + age, d$w)
multinomial <- fit_multinomial(travel ~ arm + ward + age)
weighted_multinomial <- fit_multinomial(travel ~ arm + ward + age, d$w)
intervals <- predict(ordinal, new_rows, interval = TRUE, se.fit = TRUE)
answers <- list(
  ordinal = c(summarize(ordinal, coef(ordinal)), list(
    weighted = summarize(weighted_ordinal, coef(weighted_ordinal)), tests = test_terms(fit_ordinal, "rating"),
    probabilities = standardize(ordinal, predict_ordinal), predictions = intervals$fit,
    prediction_low = intervals$lwr, prediction_high = intervals$upr, brant = compute_brant(),
    offset = unname(coef(fit_ordinal(rating ~ arm + age + offset(shift))))
  )),
  multinomial = c(summarize(multinomial, c(t(coef(multinomial)))), list(
    weighted = summarize(weighted_multinomial, c(t(coef(weighted_multinomial)))),
    tests = test_terms(fit_multinomial, "travel"), probabilities = standardize(multinomial, predict_multinomial),
    predictions = predict_multinomial(multinomial, new_rows),
    classification = unclass(table(d$travel, predict(multinomial)))
  ))
)
write_json(answers, "categories.json", digits = 12, auto_unbox = TRUE)
