# Writes data.csv and expected.json beside this file: Rscript tests/reference/make_reference.R
# Needs car, lmtest, sandwich, nortest, emmeans, MASS and jsonlite.
suppressMessages({library(car); library(lmtest); library(sandwich); library(splines); library(emmeans)})
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))

set.seed(20270102)
n <- 70
d <- data.frame(x = round(runif(n, 5, 60), 1), z = round(rnorm(n, 20, 4), 2), u = round(rnorm(n), 2),
                k = sample(1:4, n, TRUE), g = sample(c("a", "b", "c"), n, TRUE, c(.5, .3, .2)),
                h = sample(c("p", "q"), n, TRUE), w = round(runif(n, .5, 4), 1), site = sample(1:9, n, TRUE))
d$v <- round(.6 * d$z + rnorm(n, 0, 3), 2)
d$y <- round(30 + .8 * d$x + .5 * d$z + 6 * (d$g == "b") + .15 * d$x * (d$h == "q") + rnorm(n, 0, 2 + d$x / 15), 2)
write.csv(d, file.path(here, "data.csv"), row.names = FALSE, quote = FALSE)
d <- read.csv(file.path(here, "data.csv"), stringsAsFactors = TRUE)

records <- function(...) unname(lapply(split(data.frame(...), seq_along(list(...)[[1]])), as.list))
test_of <- function(test) list(statistic = unname(test$statistic), p_value = unname(test$p.value))
fit_to <- function(formula, weighted = FALSE, data = d, ...)
  do.call(lm, list(terms(formula, keep.order = TRUE), data, weights = if (weighted) data$w, ...))
sum_coded <- function(formula, weighted) {
  factors <- intersect(all.vars(formula), c("g", "h"))
  fit_to(formula, weighted, contrasts = if (length(factors)) sapply(factors, function(f) "contr.sum", simplify = FALSE))
}

summary_of <- function(fit) {
  s <- summary(fit); w <- if (is.null(weights(fit))) 1 else weights(fit); k <- fit$rank + 1
  press <- sum(w * (resid(fit) / (1 - hatvalues(fit)))^2)
  list(n = nobs(fit), s = s$sigma, r_squared = s$r.squared, r_squared_adj = s$adj.r.squared, press = press,
       r_squared_pred = 1 - press / (deviance(fit) / (1 - s$r.squared)), aic = AIC(fit),
       aicc = AIC(fit) + 2 * k * (k + 1) / (nobs(fit) - k - 1), bic = BIC(fit))
}
coefficients_of <- function(fit, v = vcov(fit), df = fit$df.residual) {
  t <- coeftest(fit, v, df); ci <- coefci(fit, vcov. = v, df = df)
  records(estimate = t[, 1], std_error = t[, 2], t_value = t[, 3], p_value = t[, 4], ci_low = ci[, 1], ci_high = ci[, 2])
}
classical <- function(formula, weighted = FALSE, type = 3, coded = FALSE) {
  fit <- fit_to(formula, weighted); labels <- attr(terms(fit), "term.labels")
  adjusted <- Anova(if (coded) fit else sum_coded(formula, weighted), type = type)[labels, ]
  terms <- data.frame(seq_ss = anova(fit)[labels, "Sum Sq"], df = adjusted$Df, adj_ss = adjusted$`Sum Sq`,
                      f_value = adjusted$`F value`, p_value = adjusted$`Pr(>F)`,
                      partial_eta_squared = adjusted$`Sum Sq` / (adjusted$`Sum Sq` + deviance(fit)))
  if (length(labels) > 1 && attr(terms(fit), "intercept")) terms$gvif <- as.matrix(suppressMessages(vif(fit)))[, 1]
  list(model = list(summary = summary_of(fit), coefficients = coefficients_of(fit), anova = list(terms = do.call(records, terms))))
}
robust <- function(formula, covariance, weighted = FALSE, df = NULL) {
  fit <- fit_to(formula, weighted); coded <- sum_coded(formula, weighted)
  if (is.null(df)) df <- fit$df.residual
  tests <- Anova(coded, type = 3, vcov. = covariance(coded))[attr(terms(fit), "term.labels"), ]
  list(model = list(coefficients = coefficients_of(fit, covariance(fit), df), wald = list(terms = records(
    df = tests$Df, f_value = tests$F, p_value = pf(tests$F, tests$Df, df, lower.tail = FALSE)))))
}
hc <- function(type) function(fit) vcovHC(fit, type)
by_site <- function(fit) vcovCL(fit, cluster = d$site, type = "HC1")
case <- function(formula, options, results) list(formula = formula, options = options, results = results)
none <- setNames(list(), character())

# One step at a time with drop1 and add1, as a person would.
select <- function(formula, method, criterion, weighted = FALSE, covariance = NULL, alpha = .15) {
  every <- attr(terms(formula, keep.order = TRUE), "term.labels")
  model_of <- function(kept) fit_to(reformulate(c("1", every[every %in% kept]), "y"), weighted)
  parts <- strsplit(every, ":"); names(parts) <- every
  within <- function(a, b) a != b && all(parts[[a]] %in% parts[[b]])
  p_of <- function(small, large) waldtest(large, small, vcov = covariance, test = "F")$`Pr(>F)`[2]
  score <- function(fit) summary_of(fit)[[criterion]]
  kept <- if (method == "backward") every else character(); steps <- list()
  repeat {
    now <- model_of(kept); move <- NULL
    for (action in c(if (method != "forward") "remove", if (method != "backward") "add")) {
      offer <- if (action == "remove") Filter(function(t) !any(vapply(kept, within, TRUE, a = t)), kept)
               else Filter(function(t) all(every[vapply(every, within, TRUE, b = t)] %in% kept), setdiff(every, kept))
      if (!length(offer) || !is.null(move)) next
      after <- lapply(offer, function(t) model_of(if (action == "add") c(kept, t) else setdiff(kept, t)))
      p <- vapply(after, function(m) if (action == "add") p_of(now, m) else p_of(m, now), 0)
      best <- if (criterion != "p") which.min(vapply(after, score, 0)) else if (action == "add") which.min(p) else which.max(p)
      taken <- if (criterion != "p") score(after[[best]]) < score(now) else if (action == "add") p[best] < alpha else p[best] > alpha
      if (taken) move <- list(action = action, term = offer[best], p_value = p[best], summary = summary_of(after[[best]]))
    }
    if (is.null(move)) return(list(selection = list(steps = steps), model = list(summary = summary_of(now))))
    steps <- c(steps, list(move)); kept <- if (move$action == "add") c(kept, move$term) else setdiff(kept, move$term)
  }
}
selection <- function(method, criterion = "p", ...)
  list(selection = list(method = method, criterion = criterion, alpha_enter = .15, alpha_remove = .15), ...)
wide <- y ~ u + v + x * h + z * g + k

subsets <- function(labels, weighted) {
  full <- fit_to(reformulate(labels, "y"), weighted)
  unlist(lapply(seq_along(labels), function(size) {
    found <- combn(labels, size, simplify = FALSE, function(chosen) {
      fit <- fit_to(reformulate(chosen, "y"), weighted)
      c(list(terms = I(chosen), cp = deviance(fit) / sigma(full)^2 - n + 2 * fit$rank), summary_of(fit))
    })
    head(found[order(-sapply(found, `[[`, "r_squared"))], 2)
  }), recursive = FALSE)
}

new <- data.frame(x = c(12, 44), z = c(18, 25), g = c("c", "a"), w = c(1, 3))
new_rows <- do.call(records, new)
predicted <- function(formula, weighted = FALSE) {
  fit <- fit_to(formula, weighted); mean <- predict(fit, new, se.fit = TRUE, interval = "confidence")
  single <- predict(fit, new, interval = "prediction", weights = if (weighted) new$w else 1)
  list(predictions = records(fit = mean$fit[, 1], std_error = mean$se.fit, ci_low = mean$fit[, 2],
                             ci_high = mean$fit[, 3], pi_low = single[, 2], pi_high = single[, 3]))
}
power_of <- function(weighted) {
  profile <- MASS::boxcox(fit_to(y ~ x + g, weighted, y = TRUE, qr = TRUE), lambda = seq(-2, 2, 1e-4), plotit = FALSE)
  if (weighted) profile$y <- sapply(profile$x, function(l) {  # a weighted refit at each power
    t <- d$y / exp(mean(log(d$y))); t <- if (abs(l) < 1e-9) log(t) else (t^l - 1) / l
    -n / 2 * log(sum(d$w * lm.wfit(model.matrix(~ x + g, d), t, d$w)$residuals^2))
  })
  inside <- profile$x[profile$y > max(profile$y) - qchisq(.95, 1) / 2]
  list(lambda = profile$x[which.max(profile$y)], ci_low = min(inside), ci_high = max(inside))
}

plain <- fit_to(y ~ x + z + g); heavy <- fit_to(y ~ x + z + g, TRUE)
repeated <- function(weighted) {
  test <- anova(fit_to(y ~ k + h, weighted), fit_to(y ~ factor(k) * h, weighted))[2, ]
  list(model = list(anova = list(lack_of_fit = list(df = test$Df, adj_ss = test$`Sum of Sq`, f_value = test$F, p_value = test$`Pr(>F)`),
                                 pure_error = list(df = test$Res.Df, adj_ss = test$RSS))))
}
nested <- function(small, large, covariance = NULL, df = large$df.residual) {
  test <- waldtest(large, small, vcov = covariance, test = "F")[2, ]
  list(f_test = list(df = abs(test$Df), f_value = test$F, p_value = pf(test$F, abs(test$Df), df, lower.tail = FALSE)))
}
stated <- linearHypothesis(plain, "2*x - gb + gc = 1", vcov. = vcovHC(plain, "HC3"))
outlier <- outlierTest(plain, cutoff = Inf, n.max = 1)
pairs <- combn(c("y", "x", "z"), 2, simplify = FALSE, function(p) { t <- cor.test(d[[p[1]]], d[[p[2]]]); list(a = p[1], b = p[2], r = unname(t$estimate), p_value = t$p.value) })

cases <- list(
  numbers = case("y ~ x + z + u", none, classical(y ~ x + z + u)),
  weighted = case("y ~ x + g + z", list(weights = "w"), classical(y ~ x + g + z, TRUE)),
  no_constant = case("y ~ 0 + x + z", none, classical(y ~ 0 + x + z)),
  type_3 = case("y ~ x*g + h", none, classical(y ~ x + g + x:g + h)),
  type_3_three_way = case("y ~ g*h*x", list(weights = "w"), classical(y ~ g + h + g:h + x + g:x + h:x + g:h:x, TRUE)),
  type_2 = case("y ~ g*h + x*z", list(adjusted_ss = "II"), classical(y ~ g + h + g:h + x + z + x:z, type = 2)),
  as_coded = case("y ~ x*g", list(adjusted_ss = "as_coded"), classical(y ~ x * g, coded = TRUE)),
  slopes_within = case("y ~ g/x", none, classical(y ~ g / x)),
  sum_coding = case("y ~ C(g, Sum) + x", none, list(model = list(coefficients = coefficients_of(sum_coded(y ~ g + x, FALSE))))),
  functions = case("log(y) ~ sqrt(x) + standardize(z) + I(u > 0)", none, classical(log(y) ~ sqrt(x) + scale(z) + I(u > 0))),
  poly = case("y ~ poly(x, 3) + z", none, classical(y ~ poly(x, 3) + z)),
  b_spline = case("y ~ bs(x, df=5) + z", none, classical(y ~ bs(x, df = 5) + z)),
  natural_spline = case("y ~ cr(x, knots=[20, 40])", none, list(model = list(summary = summary_of(fit_to(y ~ ns(x, knots = c(20, 40))))))),
  lack_of_fit = case("y ~ k + h", none, repeated(FALSE)),
  lack_of_fit_weighted = case("y ~ k + h", list(weights = "w"), repeated(TRUE)),
  correlations = case("y ~ x + g + z", list(weights = "w"), list(correlations = pairs)),
  checks = case("y ~ x + z + g", none, list(model = list(checks = list(
    anderson_darling = test_of(nortest::ad.test(resid(plain))), breusch_pagan = test_of(bptest(plain)),
    reset = test_of(resettest(plain)), durbin_watson = test_of(dwtest(plain, alternative = "two.sided", exact = FALSE)),
    outlier = list(statistic = abs(unname(outlier$rstudent)), p_value = unname(outlier$bonf.p)))))),
  HC0 = case("y ~ x*g", list(standard_errors = "HC0"), robust(y ~ x * g, hc("HC0"))),
  HC1 = case("y ~ x + g", list(standard_errors = "HC1"), robust(y ~ x + g, hc("HC1"))),
  HC2_weighted = case("y ~ x + g", list(standard_errors = "HC2", weights = "w"), robust(y ~ x + g, hc("HC2"), TRUE)),
  HC3 = case("y ~ g*h + x", list(standard_errors = "HC3"), robust(y ~ g + h + g:h + x, hc("HC3"))),
  clusters = case("y ~ x + g", list(standard_errors = list(cluster = "site"), weights = "w"), robust(y ~ x + g, by_site, TRUE, 8)),
  newey_west = case("y ~ x + g", list(standard_errors = list(hac = 4)), robust(y ~ x + g, function(f) NeweyWest(f, 4, prewhite = FALSE))),
  hypothesis = case("y ~ x + z + g", list(standard_errors = "HC3", hypotheses = I("2*x - g[b] + g[c] = 1")),
                    list(hypotheses = records(estimate = attr(stated, "value")[1], p_value = stated$`Pr(>F)`[2]))),
  backward = case("y ~ u + v + x*h + z*g + k", selection("backward"), select(wide, "backward", "p")),
  stepwise_weighted = case("y ~ u + v + x*h + z*g + k", selection("stepwise", weights = "w"), select(wide, "stepwise", "p", TRUE)),
  forward_aicc = case("y ~ u + v + x*h + z*g + k", selection("forward", "aicc"), select(wide, "forward", "aicc")),
  backward_bic = case("y ~ u + v + x*h + z*g + k", selection("backward", "bic", weights = "w"), select(wide, "backward", "bic", TRUE)),
  backward_robust = case("y ~ u + v + x*h + z*g + k", selection("backward", standard_errors = "HC3"), select(wide, "backward", "p", covariance = hc("HC3"))),
  stepwise_robust = case("y ~ u + v + x*h + z*g + k", selection("stepwise", standard_errors = "HC2", weights = "w"), select(wide, "stepwise", "p", TRUE, hc("HC2"))),
  best_subsets = case("y ~ x + z + g + u + v", list(best_subsets = TRUE, weights = "w"), list(best_subsets = subsets(c("x", "z", "g", "u", "v"), TRUE))),
  comparison = case("y ~ x + z + g", list(compare = list(Smaller = "y ~ x", Larger = "y ~ x + z + g + h + u", Origin = "y ~ 0 + x")), list(comparison = list(
    nested(fit_to(y ~ x), plain), nested(plain, fit_to(y ~ x + z + g + h + u)), nested(fit_to(y ~ 0 + x), plain)))),
  comparison_clustered = case("y ~ x + z + g", list(compare = list(Smaller = "y ~ x"), standard_errors = list(cluster = "site")),
                              list(comparison = list(nested(fit_to(y ~ x), plain, by_site, 8)))),
  predict_curves = case("y ~ poly(x, 2) + bs(z, 4) + g", list(predict = new_rows), predicted(y ~ poly(x, 2) + bs(z, 4) + g)),
  predict_weighted = case("y ~ x*g", list(predict = new_rows, weights = "w"), predicted(y ~ x * g, TRUE))
)

means <- as.data.frame(suppressMessages(emmeans(lm(y ~ g * h + x, d), "g")))
curve <- as.data.frame(suppressMessages(emmeans(lm(y ~ x * h + g + z, d), ~ x | h, at = list(x = range(d$x)))))
scales <- sqrt(diag(cov.wt(cbind(model.matrix(heavy)[, -1], d$y), d$w)$cov))
pdf(NULL)
jsonlite::write_json(list(
  made_with = R.version.string, cases = cases,
  box_cox = list(plain = power_of(FALSE), weighted = power_of(TRUE)),
  rows = list(fit = fitted(heavy), residual = resid(heavy), std_residual = rstandard(heavy), deleted_residual = rstudent(heavy),
              leverage = hatvalues(heavy), cooks_distance = cooks.distance(heavy), dffits = dffits(heavy)),
  dfbetas = unname(dfbetas(heavy)),
  beta = unname(coef(heavy)[-1] * head(scales, -1) / tail(scales, 1)),
  vif = unname(diag(solve(cov.wt(model.matrix(heavy)[, -1], d$w, cor = TRUE)$cor))),
  added_variable = unname(avPlot(heavy, "z")),
  adjusted_means = list(estimate = means$emmean, std_error = means$SE, ci_low = means$lower.CL),
  fitted_effect = list(estimate = curve$emmean, std_error = curve$SE),
  description = c(mean(d$x), sd(d$x), unname(quantile(d$x))),
  without_top_rows = coefficients_of(fit_to(y ~ x + z + g, TRUE, d[-head(order(-cooks.distance(heavy)), 3), ]))
), file.path(here, "expected.json"), auto_unbox = TRUE, digits = I(13), pretty = FALSE)
