# Writes means.json: standardised means of glm.csv, from predictions for every counterfactual row.
# Run from this directory: Rscript make_means.R
d <- read.csv("glm.csv", stringsAsFactors = TRUE)
d$h <- factor(ifelse(d$site <= 8, "p", "q"))
control <- glm.control(1e-13, 100)
# The second run is needed because glm takes its covariance from the last step but one.
fit_glm <- function(formula, family, ...) {
  first <- glm(formula, family, d, control = control, ...)
  glm(formula, family, d, control = control, start = coef(first), ...)
}

# Returns the mean response as a function of the coefficients, over the rows and over `cells`.
build_mean <- function(model, cells, weights = model$prior.weights, offset = model$offset) {
  matrices <- lapply(seq_len(nrow(cells)), function(i) {
    rows <- d
    for (name in names(cells)) rows[[name]][] <- cells[[name]][i]
    model.matrix(terms(model), rows)
  })
  if (is.null(offset)) offset <- 0
  function(b) mean(sapply(matrices, function(x) {
    weighted.mean(model$family$linkinv(x %*% b + offset), weights)
  }))
}
apply_delta_method <- function(model, f) {
  b <- coef(model)
  steps <- diag(1e-4 * sqrt(diag(vcov(model))))
  gradient <- apply(steps, 1, function(h) (f(b + h) - f(b - h)) / (2 * sum(h)))
  list(estimate = f(b), std_error = sqrt(c(gradient %*% vcov(model) %*% gradient)))
}
# `grid` lists the values of the variables that interact with g.
compute_means <- function(model, grid = list(), at = NULL, ...) {
  lapply(levels(d$g), function(level) {
    f <- build_mean(model, expand.grid(c(list(g = level), grid), stringsAsFactors = FALSE), ...)
    c(list(variable = "g", level = level, at = at),
      apply_delta_method(model, function(b) model$family$linkfun(f(b))))
  })
}
compute_ratios <- function(model) {
  reference <- build_mean(model, data.frame(g = "a"))
  lapply(c("b", "c"), function(level) {
    f <- build_mean(model, data.frame(g = level))
    log_ratio <- apply_delta_method(model, function(b) log(f(b) / reference(b)))
    limits <- exp(log_ratio$estimate + c(-1, 1) * qnorm(0.975) * log_ratio$std_error)
    c(list(variable = "g", level = level), apply_delta_method(model, function(b) f(b) - reference(b)),
      list(ratio = exp(log_ratio$estimate), ratio_low = limits[1], ratio_high = limits[2]))
  })
}
build_case <- function(formula, options, ...) list(formula = formula, options = options, model = list(...))

cases <- list()
linear <- list(family = "linear")
logistic <- list(family = "logistic")
m <- glm(visits ~ g + h + log(z) + offset(falls), gaussian, d, weights = w)
cases$linear <- build_case("visits ~ g + h + log(z) + offset(falls)", list(weights = "w"),
  means = compute_means(m))
m <- fit_glm(visits ~ g * h + h * log(z) + g * x, gaussian)
cases$linear_chain <- build_case("visits ~ g*h + h*log(z) + g*x", linear,
  means = compute_means(m, list(h = c("p", "q"), x = mean(d$x))))
m <- fit_glm(ill ~ g * h + h * log(z) + x, binomial)
cases$logistic_chain <- build_case("ill ~ g*h + h*log(z) + x", logistic,
  means = compute_means(m, list(h = c("p", "q"))), marginal_effects = compute_ratios(m))
m <- fit_glm(ill ~ g * x + z + h, binomial)
cases$moderated <- build_case("ill ~ g*x + z + h", c(logistic, list(variables = list(x = list(at = list(42.5))))),
  means = c(compute_means(m, list(x = mean(d$x))), compute_means(m, list(x = 42.5), list(x = 42.5))),
  marginal_effects = compute_ratios(m))
m <- fit_glm(cbind(hits, tried - hits) ~ g + x + b, binomial)
cases$trials <- build_case("hits ~ g + x + b", list(trials = "tried"),
  means = compute_means(m), marginal_effects = compute_ratios(m))
m <- fit_glm(ill ~ g + x + offset(log(z)), binomial)
cases$logistic_offset <- build_case("ill ~ g + x + offset(log(z))", logistic, means = compute_means(m))
m <- fit_glm(falls ~ g + x + h + offset(log(years)), poisson)
cases$rate <- build_case("falls ~ g + x + h + offset(log(years))", list(family = "poisson"),
  means = compute_means(m, weights = d$years, offset = 0), marginal_effects = compute_ratios(m))

# Level c has no events. Its limit is 0, and the other rows are fitted without it.
m <- suppressWarnings(glm(spared ~ g + h + x, binomial, d, control = control))
risk <- function(...) build_mean(m, data.frame(...))(coef(m))
cases$no_events <- build_case("spared ~ g + h + x", logistic,
  means = list(
    list(variable = "g", level = "a", response = risk(g = "a")),
    list(variable = "g", level = "c", response = 0, estimate = NULL, std_error = NULL),
    list(variable = "h", level = "q", response = risk(h = "q"))
  ),
  marginal_effects = list(
    list(level = "c", estimate = -risk(g = "a"), std_error = NULL, ratio = 0, ratio_low = NULL),
    list(level = "q", estimate = risk(h = "q") - risk(h = "p"), ratio = risk(h = "q") / risk(h = "p"))
  ))

jsonlite::write_json(cases, "means.json", auto_unbox = TRUE, digits = 12, null = "null")
