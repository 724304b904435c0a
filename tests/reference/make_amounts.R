# Writes amounts.csv, and amounts.json with the answers of glm, sandwich and fixest 0.14 for
# gamma models and for Poisson models of amounts. Run it from this directory.
library(fixest)
set.seed(23)
n <- 240
d <- data.frame(
  firm = rep(1:30, each = 8), year = rep(1:8, 30), x = round(rnorm(n), 3), z = round(runif(n), 3),
  g = sample(c("a", "b", "c"), n, TRUE), w = round(runif(n, 0.5, 3), 2),
  exposure = round(runif(n, 1, 4), 2)
)
mu <- exp(1 + 0.4 * d$x - 0.5 * d$z + 0.3 * (d$g == "b") + rnorm(30, 0, 0.5)[d$firm] + d$year / 10)
d$cost <- signif(rgamma(n, 2, 2 / mu), 5)
d$count <- rpois(n, mu) * (d$firm != 3)
d$flow <- round(d$cost * rbinom(n, 1, 0.8), 2) * (d$firm != 7)
d$flow[d$firm == 9][-1] <- NA
write.csv(d, "amounts.csv", row.names = FALSE, na = "")

tabulate <- function(fit, vcov) {
  data.frame(estimate = coef(fit), std_error = sqrt(diag(vcov)), row.names = NULL)
}
exact <- glm.control(epsilon = 1e-14, maxit = 200)
fit_gamma <- function(formula, ...) glm(formula, Gamma("log"), d, control = exact, ...)
plain <- fit_gamma(cost ~ x + z + g)
weighted <- glm(cost ~ x + g + offset(log(exposure)), Gamma("log"), d, weights = w, control = exact)
terms <- do.call(rbind, lapply(c(cost ~ z + g, cost ~ x + g, cost ~ x + z), function(formula) {
  anova(fit_gamma(formula), plain, test = "F")[2, ]
}))
nested <- anova(fit_gamma(cost ~ x), plain, test = "F")
quasi <- glm(flow ~ x + z + g, quasipoisson, d, control = exact)
fit_absorbed <- function(formula, vcov, family = "poisson", ...) {
  fit <- feglm(formula, d, family, glm.tol = 1e-12, glm.iter = 200, fixef.tol = 1e-11, notes = FALSE, ...)
  adjustment <- ssc(K.adj = identical(vcov, "hetero"))
  list(n = nobs(fit), deviance = deviance(fit), fitted = head(fitted(fit), 5),
       coefficients = tabulate(fit, vcov(fit, vcov = vcov, ssc = adjustment)))
}
dummies <- fit_gamma(cost ~ x + z + factor(firm) + factor(year))
jsonlite::write_json(list(
  gamma = list(
    coefficients = cbind(tabulate(plain, vcov(plain)), p_value = unname(coef(summary(plain))[, 4])),
    summary = list(
      deviance = deviance(plain), null_deviance = plain$null.deviance, aic = AIC(plain),
      log_likelihood = c(logLik(plain)), dispersion = summary(plain)$dispersion
    ),
    analysis_of_deviance = data.frame(
      f_value = terms$F, p_value = terms[["Pr(>F)"]],
      seq_deviance = anova(plain)$Deviance[-1]
    )
  ),
  gamma_rows = list(rstandard = unname(rstandard(plain)), cooks = unname(cooks.distance(plain))),
  gamma_nested = nested$F[2],
  gamma_weighted = tabulate(weighted, vcov(weighted)),
  gamma_hc3 = tabulate(plain, sandwich::vcovHC(plain, "HC3")),
  gamma_clustered = tabulate(plain, sandwich::vcovCL(plain, ~firm, type = "HC1")),
  gamma_absorbed = tabulate(dummies, vcov(dummies))[2:3, ],
  fractional = tabulate(quasi, sandwich::vcovHC(quasi, "HC1")),
  absorbed = list(
    classical = fit_absorbed(count ~ x + z + g | firm, "iid"),
    robust = fit_absorbed(flow ~ x + z | firm + year, "hetero"),
    clustered = fit_absorbed(flow ~ x + z + offset(log(exposure)) | firm + year^g, ~firm, weights = ~w)
  )
), "amounts.json", auto_unbox = TRUE, digits = NA)
