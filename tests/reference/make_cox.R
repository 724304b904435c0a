# Writes cox.csv and cox.json: Cox models and survival curves by the survival package. Run from this directory.
suppressMessages({ library(survival); library(jsonlite) })
set.seed(23)
n <- 240
d <- data.frame(arm = sample(c("control", "drug"), n, TRUE), g = sample(c("a", "b", "c"), n, TRUE),
                x = round(rnorm(n, 50, 10), 1), z = round(rnorm(n), 2), site = sample(3, n, TRUE),
                clinic = sample(35, n, TRUE), w = round(runif(n, 0.5, 4), 2), pair = rep(1:(n / 2), 2))
eta <- with(d, -0.6 * (arm == "drug") + 0.4 * (g == "b") + 0.03 * (x - 50) + 0.3 * site)
lifetime <- rweibull(n, 1.2, 40 * exp(-eta))
censoring <- runif(n, 0, 70)
d$time <- ceiling(pmin(lifetime, censoring))
d$died <- as.numeric(lifetime < censoring)
d$start <- floor(d$time * runif(n) * rbinom(n, 1, 0.6))
d$rare <- as.numeric(d$died == 0 & runif(n) < 0.2)
write.csv(d, "cox.csv", row.names = FALSE, quote = FALSE)

control <- coxph.control(eps = 1e-11, iter.max = 100)
fit_case <- function(formula, weights = NULL, cluster = NULL) {
  d$prior <- if (is.null(weights)) 1 else d[[weights]]
  d$unit <- if (is.null(cluster)) seq_len(n) else d[[cluster]]
  is_robust <- !is.null(weights) || !is.null(cluster)
  fit <- if (is_robust) coxph(as.formula(formula), d, weights = prior, cluster = unit, control = control, x = TRUE)
         else coxph(as.formula(formula), d, control = control, x = TRUE)
  case <- list(formula = formula, weights = weights, cluster = cluster, estimate = I(unname(coef(fit))),
               std_error = I(unname(sqrt(diag(vcov(fit))))), log_likelihood = fit$loglik[2],
               concordance = unname(fit$concordance["concordance"]),
               overall = unname(if (is_robust) fit$wald.test else 2 * diff(fit$loglik)),
               martingale = unname(residuals(fit))[1:20])
  if (!is_robust) {
    case$zph <- I(unname(cox.zph(fit)$table[, "chisq"]))
    case$bic <- BIC(fit)
    reduced <- coxph(update(formula(fit), . ~ . - g), d, control = control)
    case$chi_square_g <- 2 * (fit$loglik[2] - tail(reduced$loglik, 1))
  }
  case
}
fits <- list(
  fit_case("Surv(time, died) ~ arm + g + x"),
  fit_case("Surv(time, died) ~ arm * x + g + offset(z)"),
  fit_case("Surv(time, died) ~ arm + g + x + strata(site)"),
  fit_case("Surv(time, died) ~ arm + g + strata(pair)"),
  fit_case("Surv(start, time, died) ~ arm + g + x"),
  fit_case("Surv(start, time, died) ~ g + x + strata(site, arm)"),
  fit_case("Surv(time, died) ~ arm + g + x", weights = "w"),
  fit_case("Surv(start, time, died) ~ arm + x + strata(site)", weights = "w", cluster = "clinic"),
  fit_case("Surv(time, died) ~ arm + g + x", cluster = "clinic"))

times <- c(5, 20, 40)
describe_curves <- function(formula, fit = survfit(formula, d)) {
  table <- summary(fit)$table
  at <- summary(fit, times = times)
  list(median = unname(table[, "median"]), median_low = unname(table[, "0.95LCL"]),
       median_high = unname(table[, "0.95UCL"]), estimate = at$surv, ci_low = at$lower, ci_high = at$upper)
}
curves <- describe_curves(Surv(time, died) ~ g)
curves$at_risk <- summary(survfit(Surv(time, died) ~ g, d), times = times)$n.risk
curves$log_rank <- survdiff(Surv(time, died) ~ g, d)$chisq
curves$robust_log_rank <- c(coxph(Surv(time, died) ~ g, d, weights = w, cluster = clinic)$rscore)
curves$weighted <- summary(survfit(Surv(time, died) ~ g, d, weights = w), times = times)$surv
curves$follow_up <- unname(summary(survfit(Surv(time, 1 - died) ~ 1, d))$table["median"])
robust_case <- function(formula, fit, weights = NULL, cluster = NULL)
  c(list(formula = formula, weights = weights, cluster = cluster), describe_curves(fit = fit))
robust_curves <- list(
  robust_case("Surv(time, died) ~ g", survfit(Surv(time, died) ~ g, d, cluster = clinic), cluster = "clinic"),
  robust_case("Surv(time, died) ~ g", survfit(Surv(time, died) ~ g, d, weights = w, robust = TRUE), "w"),
  robust_case("Surv(start, time, died) ~ arm",
              survfit(Surv(start, time, died) ~ arm, d, weights = w, cluster = clinic), "w", "clinic"))

fit <- coxph(Surv(time, died) ~ arm + x + strata(site), d, control = control)
new_rows <- data.frame(arm = c("drug", "control"), x = c(40, 65), site = c(1, 3), time = c(30, 8))
predictions <- lapply(1:2, function(i) {
  at <- summary(survfit(fit, new_rows[i, ], conf.type = "log-log"), times = new_rows$time[i])
  list(fit = c(at$surv), std_error = c(at$std.err), ci_low = c(at$lower), ci_high = c(at$upper))
})
fit <- coxph(Surv(time, died) ~ arm + x, d, control = control)
adjusted <- unlist(lapply(c("control", "drug"), function(level)
  rowMeans(summary(survfit(fit, transform(d, arm = level)), times = times)$surv)))
limit <- coxph(Surv(time, died) ~ arm + x, d[d$rare == 0, ], control = control)

write_json(list(fits = fits, curves = curves, late_curves = describe_curves(Surv(start, time, died) ~ arm),
                robust_curves = robust_curves, new_rows = new_rows, predictions = predictions, adjusted = adjusted,
                limit = list(estimate = unname(coef(limit)), std_error = unname(sqrt(diag(vcov(limit)))))),
           "cox.json", digits = 12, auto_unbox = TRUE, null = "null", na = "null")
