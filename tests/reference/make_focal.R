# Writes focal.csv and focal.json: a three-arm trial, analysed by emmeans, multcomp, lme4 and nlme.
# Run from this directory: Rscript make_focal.R
suppressMessages({library(emmeans); library(multcomp); library(lmerTest); library(nlme)})
emm_options(lmer.df = "satterthwaite")
set.seed(21)
id <- rep(1:70, each = 3)
by_subject <- function(values) values[id]
d <- data.frame(
  id, visit = c("v1", "v2", "v3"),
  arm = by_subject(sample(c("a", "b", "c"), 70, TRUE, c(0.45, 0.35, 0.2))),
  sex = by_subject(sample(c("f", "m"), 70, TRUE, c(0.35, 0.65))),
  age = round(runif(210, 30, 80)), dose = round(rlnorm(210), 2) + 0.1
)
eta <- 0.6 * (d$arm == "b") + 0.5 * (d$arm == "c") * (d$sex == "m") + 0.02 * (d$age - 55) +
  0.3 * log(d$dose) + by_subject(rnorm(70, sd = 0.7))
d$y <- round(eta + rnorm(210), 2)
d$event <- rbinom(210, 1, plogis(eta - 0.5))
write.csv(d[-seq(3, 60, 6), ], "focal.csv", row.names = FALSE)
d <- read.csv("focal.csv", stringsAsFactors = TRUE)
control <- glm.control(1e-13, 100)

describe <- function(contrasts, ...) {
  s <- summary(contrasts, infer = TRUE, ...)
  last <- ncol(s)
  data.frame(estimate = s$estimate, std_error = s$SE, ci_low = s[[last - 3]], p_value = s$p.value)
}
against_reference <- function(fit, specs = ~arm) {
  means <- suppressMessages(emmeans(fit, specs, weights = "proportional"))
  describe(contrast(means, "trt.vs.ctrl"), adjust = "none")
}
# The difference and the log ratio of two standardised risks, by the delta method.
standardise <- function(model, column, level, versus) {
  risk <- function(value) {
    d[[column]][] <- value
    x <- model.matrix(formula(model), d)
    p <- plogis(drop(x %*% coef(model)))
    list(value = mean(p), gradient = colMeans(x * p * (1 - p)))
  }
  a <- risk(level)
  b <- risk(versus)
  row <- function(estimate, g) list(estimate = estimate, std_error = sqrt(drop(g %*% vcov(model) %*% g)))
  list(difference = row(a$value - b$value, a$gradient - b$gradient),
       log_ratio = row(log(a$value / b$value), a$gradient / a$value - b$gradient / b$value))
}
describe_model <- function(fit, response, interaction_test) {
  refit <- function(terms) fit(as.formula(paste(response, "~", terms)))
  adjusted <- refit("arm + sex + age")
  subgroup <- refit("arm * sex + age")
  list(adjusted = against_reference(adjusted), crude = against_reference(refit("arm")),
       subgroup = against_reference(subgroup, ~ arm | sex),
       interaction_p_value = interaction_test(adjusted, subgroup))
}
last_p_value <- function(table) tail(table[[grep("^Pr", names(table))]], 1)
with_subject <- function(formula) update(formula, . ~ . + (1 | id))

linear <- lm(y ~ arm + age, d)
pairwise <- contrast(emmeans(linear, ~arm), "revpairwise")
dunnett <- glht(linear, mcp(arm = "Dunnett"))
logistic <- glm(event ~ arm * sex + age, binomial, d, control = control)
quartiles <- unname(quantile(d$age, c(0.25, 0.75), type = 1))
repeated <- gls(y ~ arm * visit, d, corSymm(form = ~ as.integer(visit) | id), varIdent(form = ~ 1 | visit))
average_fit <- function(level) {
  d$arm[] <- level
  mean(model.matrix(~ arm * visit, d) %*% coef(repeated))
}
results <- list(
  comparisons = c(
    sapply(c("tukey", "holm", "bonferroni", "none"), function(m) describe(pairwise, adjust = m), simplify = FALSE),
    list(dunnett = data.frame(ci_low = confint(dunnett, calpha = adjusted_calpha(ptol = 1e-6))$confint[, "lwr"],
                              p_value = c(summary(dunnett)$test$pvalues), row.names = NULL))
  ),
  models = list(
    linear = describe_model(function(f) lm(f, d), "y", function(a, b) last_p_value(anova(a, b))),
    logistic = describe_model(function(f) glm(f, binomial, d, control = control), "event",
                              function(a, b) last_p_value(anova(a, b, test = "LRT"))),
    mixed = describe_model(function(f) lmer(with_subject(f), d), "y", function(a, b) last_p_value(anova(b))),
    mixed_logistic = describe_model(
      function(f) glmer(with_subject(f), d, binomial, nAGQ = 15, control = glmerControl("bobyqa")),
      "event", function(a, b) last_p_value(anova(a, b)))
  ),
  averaged = against_reference(lm(y ~ arm * sex + arm * age, d)),
  risks = standardise(logistic, "arm", "b", "a"),
  quartile_risks = c(standardise(logistic, "age", quartiles[2], quartiles[1]), list(values = quartiles)),
  repeated = data.frame(estimate = unname(sapply(c("b", "c"), function(level) average_fit(level) - average_fit("a")))),
  log_subgroup = summary(emtrends(lm(y ~ log(dose) * sex, d), ~sex, "log(dose)"))[[2]],
  modification = anova(linear, lm(y ~ arm * age, d))$F[2]
)
jsonlite::write_json(results, "focal.json", digits = 10, auto_unbox = TRUE)
