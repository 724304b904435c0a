# Writes glm.csv and glm.json. Run from this folder: Rscript make_glm.R
suppressMessages({library(MASS); library(car); library(sandwich); library(jsonlite)})
set.seed(13)
n <- 160
d <- data.frame(
  x = round(rnorm(n, 50, 10), 1), z = round(rlnorm(n, 1, 0.5), 2),
  g = sample(c("a", "b", "c"), n, TRUE), b = rbinom(n, 1, 0.4), w = sample(1:4, n, TRUE),
  site = sample(1:32, n, TRUE), tried = sample(3:15, n, TRUE), years = round(runif(n, 1, 5), 1)
)
eta <- with(d, 0.06 * (x - 50) + 0.9 * (g == "b") + 0.6 * b - 0.5)
d$ill <- rbinom(n, 1, plogis(eta))
d$hits <- rbinom(n, d$tried, plogis(eta))
d$falls <- rpois(n, d$years * exp(eta))
d$visits <- rnbinom(n, 1.5, mu = 3 * exp(eta))
d$spared <- d$ill * (d$g != "c")
write.csv(d, "glm.csv", row.names = FALSE, quote = FALSE)
d$g <- factor(d$g)
tight <- glm.control(1e-13, 100)
# A second run, because glm takes its covariance from the last step but one.
fit <- function(f, family, ...) {
  m <- glm(f, family, d, control = tight, ...)
  glm(f, family, d, control = tight, start = coef(m), ...)
}

marginal <- function(m, name, low, high, width = 1) {
  at <- function(values) { e <- d; e[[name]][] <- values; model.matrix(terms(m), e) }
  offset <- if (is.null(m$offset)) 0 else m$offset
  effect <- function(b) weighted.mean(
    m$family$linkinv(at(high) %*% b + offset) - m$family$linkinv(at(low) %*% b + offset),
    m$prior.weights
  ) / width
  steps <- diag(1e-3 * sqrt(diag(vcov(m))))
  gradient <- apply(steps, 1, function(h) (effect(coef(m) + h) - effect(coef(m) - h)) / (2 * sum(h)))
  list(estimate = effect(coef(m)), std_error = sqrt(c(gradient %*% vcov(m) %*% gradient)))
}

answers <- function(m, held = m) {
  tests <- drop1(held, formula(held), test = "LRT", scale = 1)[-1, ]
  list(
    model = list(
      coefficients = data.frame(estimate = unname(coef(m)), std_error = unname(sqrt(diag(vcov(m))))),
      summary = list(
        log_likelihood = c(logLik(m)), deviance = deviance(m), null_deviance = m$null.deviance,
        aic = AIC(m), bic = BIC(m)
      ),
      analysis_of_deviance = data.frame(
        df = tests$Df, seq_deviance = anova(held)$Deviance[-1], chi_square = tests$Deviance - deviance(m)
      )
    ),
    dispersion = sum(residuals(m, "pearson")^2) / m$df.residual,
    rows = lapply(list(
      std_residual = rstandard(m), leverage = hatvalues(m), cooks_distance = cooks.distance(m)
    ), function(values) unname(values[1:6])),
    marginal = list(
      marginal(m, "x", d$x - 1e-3, d$x + 1e-3, 2e-3), marginal(m, "g", "a", "b"),
      marginal(m, "g", "a", "c"), marginal(m, "b", 0, 1)
    ),
    errors = lapply(list(
      HC0 = vcovHC(m, "HC0"), HC1 = vcovHC(m, "HC1"), HC2 = vcovHC(m, "HC2"), HC3 = vcovHC(m, "HC3"),
      cluster = vcovCL(m, d$site), hac = NeweyWest(m, lag = 3, prewhite = FALSE)
    ), function(v) unname(sqrt(diag(v))))
  )
}

logistic <- fit(ill ~ x + g + b, binomial)
nb <- glm.nb(visits ~ x + g + b, d, control = tight)
crossed <- fit(ill ~ x * g + b, binomial)
summed <- glm(ill ~ x * g + b, binomial, d, contrasts = list(g = contr.sum), control = tight)
written <- c("x", "g", "x:g", "b")
rest <- glm(spared ~ x + g, binomial, d, subset = g != "c", control = tight)
write_json(list(
  logistic = answers(logistic),
  weighted = answers(glm(ill ~ x + g + b, binomial, d, w, control = tight)),
  trials = answers(fit(cbind(hits, tried - hits) ~ x + g + b, binomial)),
  curved = answers(fit(ill ~ x + I(x^2) + g + b + log(z), binomial)),
  poisson = answers(fit(falls ~ x + g + b + offset(log(years)), poisson)),
  negative_binomial = answers(nb, fit(visits ~ x + g + b, negative.binomial(nb$theta))),
  theta = nb$theta,
  deleted = unname(rstudent(logistic)[1:6]),
  auc = unname(wilcox.test(fitted(logistic)[d$ill == 1], fitted(logistic)[d$ill == 0], exact = FALSE)$statistic) /
    sum(d$ill) / sum(1 - d$ill),
  II = Anova(crossed)[written, 1], III = Anova(summed, type = 3)[written, 1],
  separated = list(estimate = unname(coef(rest)), deviance = deviance(rest)),
  by_bic = attr(terms(step(glm(ill ~ x + g + b + z + years, binomial, d), k = log(n), trace = 0)), "term.labels")
), "glm.json", auto_unbox = TRUE, digits = 11)
