# Writes mixed.csv, and lmerTest's results for it to mixed.json. Run it in this directory.
suppressMessages(library(lmerTest))
set.seed(11)
n <- 260
school <- sample(12, n, TRUE, prob = 1:12 + 3)
room <- sample(3, n, TRUE)
item <- sample(9, n, TRUE)
d <- data.frame(
  school = sprintf("s%02d", school), room = letters[room], item = paste0("i", item),
  x = round(rnorm(n), 3), z = round(rnorm(12), 3)[school], g = sample(c("a", "b", "c"), n, TRUE),
  w = round(runif(n, 0.4, 3), 2), shift = round(runif(n), 2)
)
d$y <- round(
  5 + 0.8 * d$x + 0.5 * d$z + 0.6 * (d$g == "b") + rnorm(12)[school] + rnorm(12, 0, 0.6)[school] * d$x +
    rnorm(36, 0, 0.7)[3 * (school - 1) + room] + rnorm(9, 0, 0.6)[item] + rnorm(9, 0, 0.4)[item] * d$x +
    rnorm(n), 3
)
write.csv(d, "mixed.csv", row.names = FALSE, quote = FALSE)

control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
describe_fit <- function(formula, weights = NULL, estimation = "reml") {
  d$.weights <- if (is.null(weights)) 1 else d[[weights]]
  fit <- lmer(as.formula(formula), d, REML = estimation == "reml", weights = .weights, control = control)
  table <- coef(summary(fit))
  components <- as.data.frame(VarCorr(fit))
  is_sd <- is.na(components$var2) & components$grp != "Residual"
  tests <- anova(fit)
  list(
    formula = formula, weights = weights, estimation = estimation,
    estimate = table[, 1], std_error = table[, 2], df = table[, 3],
    s = sigma(fit), log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit),
    sds = I(sort(components$sdcor[is_sd])), correlations = I(sort(components$sdcor[!is.na(components$var2)])),
    f_value = I(tests$`F value`), df_denominator = I(tests$DenDF), fitted = head(fitted(fit), 5),
    random_chi_square = I(sort(na.omit(ranova(fit)$LRT)))
  )
}
fits <- list(
  describe_fit("y ~ x + z + g + (1 | school)"),
  describe_fit("y ~ x + z + g + (1 | school)", estimation = "ml"),
  describe_fit("y ~ x + z + g + (1 + x | school)"),
  describe_fit("y ~ x + z + g + (x || school)"),
  describe_fit("y ~ x + z + g + offset(shift) + (1 + x | school)", weights = "w"),
  describe_fit("y ~ x + z + g + (1 | school/room)"),
  describe_fit("y ~ x + z + g + (1 + x | school) + (1 | school:room)", estimation = "ml"),
  describe_fit("y ~ x + z + g + (1 | school) + (1 | item)"),
  describe_fit("y ~ x + z + g + (1 + x | school) + (1 | school:room) + (1 + x | item)"),
  describe_fit("y ~ 0 + x + z + (1 | school)")
)
jsonlite::write_json(fits, "mixed.json", digits = 9, auto_unbox = TRUE, null = "null")
