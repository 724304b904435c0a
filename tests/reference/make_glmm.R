# Writes glmm.csv and glmm.json: generalised linear mixed models by glmmTMB and lme4. Run from this directory.
suppressMessages({ library(glmmTMB); library(lme4); library(jsonlite) })
set.seed(22)
n <- 480
d <- data.frame(site = sample(8, n, TRUE), ward = sample(4, n, TRUE), item = sample(12, n, TRUE),
                x = round(rnorm(n, 3), 2), g = sample(c("a", "b", "c"), n, TRUE),
                years = round(runif(n, 0.5, 3), 1), w = sample(3, n, TRUE), total = sample(2:9, n, TRUE))
d$unit <- 4 * (d$site - 1) + d$ward
eta <- with(d, 0.4 * (x - 3) + 0.5 * (g == "b") + rnorm(8, 0, 0.6)[site] + rnorm(32, 0, 0.6)[unit] +
              rnorm(32, 0, 0.4)[unit] * (x - 3) + rnorm(12, 0, 0.4)[item])
d$ill <- rbinom(n, 1, plogis(eta))
d$hits <- rbinom(n, d$total, plogis(eta))
d$falls <- rpois(n, d$years * exp(eta / 2))
d$visits <- rnbinom(n, mu = exp(1 + eta), size = 2)
write.csv(d, "glmm.csv", row.names = FALSE, quote = FALSE)

families <- list(logistic = binomial, poisson = poisson, negative_binomial = nbinom2)
control <- glmmTMBControl(optCtrl = list(rel.tol = 1e-13, iter.max = 1000, eval.max = 1000))
fit_case <- function(formula, family, trials = NULL, weights = NULL) {
  text <- if (is.null(trials)) formula else sub("^hits", "cbind(hits, total - hits)", formula)
  d$prior <- if (is.null(weights)) 1 else d[[weights]]
  fit_text <- function(text) suppressWarnings(
    glmmTMB(as.formula(text), d, families[[family]], weights = prior, control = control))
  fit <- fit_text(text)
  components <- VarCorr(fit)$cond
  list(formula = formula, family = family, trials = trials, weights = weights,
       estimate = unname(fixef(fit)$cond), std_error = unname(sqrt(diag(vcov(fit)$cond))),
       sd = I(sort(unname(unlist(lapply(components, attr, "stddev"))))),
       log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), theta = sigma(fit),
       chi_square_g = 2 * as.numeric(logLik(fit) - logLik(fit_text(sub(" + g", "", text, fixed = TRUE)))),
       fitted = head(predict(fit, type = "link"), 5))
}
laplace <- list(
  fit_case("ill ~ x + g + (1 | unit)", "logistic"),
  fit_case("ill ~ x + g + (1 | unit) + (1 | item)", "logistic", weights = "w"),
  fit_case("hits ~ x + g + (1 | site/ward)", "logistic", trials = "total"),
  fit_case("hits ~ x + g + (1 + x | unit) + (1 | item)", "logistic", trials = "total"),
  fit_case("falls ~ x + g + offset(log(years)) + (1 + x | unit)", "poisson"),
  fit_case("visits ~ x + g + (1 + x || unit)", "poisson"),
  fit_case("visits ~ x + g + (1 | site/ward) + (1 | item)", "negative_binomial"),
  fit_case("visits ~ x + g + (1 + x | unit)", "negative_binomial", weights = "w"))

fit <- glmer(ill ~ x + g + (1 | unit), d, binomial, nAGQ = 15,
             control = glmerControl("bobyqa", optCtrl = list(rhoend = 1e-10)))
quadrature <- list(estimate = unname(fixef(fit)), sd = unname(getME(fit, "theta")),
                   log_likelihood = as.numeric(logLik(fit)), modes = ranef(fit)$unit[, 1])
write_json(list(laplace = laplace, quadrature = quadrature), "glmm.json",
           auto_unbox = TRUE, digits = 10, null = "null")
