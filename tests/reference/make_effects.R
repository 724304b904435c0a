# Writes effects.json: what emmeans says of data.csv. Run it in this folder.
library(emmeans)
emm_options(cov.keep = character(0), msg.interaction = FALSE, msg.nesting = FALSE)
d <- read.csv("data.csv", stringsAsFactors = TRUE)
typical <- function(x) mean(x) + c(-1, 0, 1) * sd(x)

rows <- function(grid, estimate, extra) {
  s <- as.data.frame(summary(grid, infer = TRUE))
  lapply(seq_len(nrow(s)), function(i) c(extra(s[i, ]), list(
    estimate = s[i, estimate], std_error = s$SE[i], ci_low = s$lower.CL[i], ci_high = s$upper.CL[i]
  )))
}
place <- function(row, by) {
  if (is.null(by)) return(NULL)
  lapply(as.list(row[by]), function(v) if (is.factor(v)) as.character(v) else v)
}
means <- function(m, name, by = NULL, ...) {
  rows(emmeans(m, name, by = by, ...), "emmean", function(r) {
    list(variable = name, level = as.character(r[[name]]), at = place(r, by))
  })
}
contrasts <- function(m, name, by = NULL, ...) {
  rows(pairs(emmeans(m, name, by = by, ...), reverse = TRUE), "estimate", function(r) {
    pair <- strsplit(as.character(r$contrast), " - ")[[1]]
    list(variable = name, level = pair[1], versus = pair[2], at = place(r, by), p_value = r$p.value)
  })
}
slopes <- function(m, name, by = NULL, ...) {
  grid <- emtrends(m, if (is.null(by)) ~1 else by, var = name, delta.var = 1e-6, ...)
  rows(grid, paste0(name, ".trend"), function(r) list(variable = name, at = place(r, by)))
}
dropping <- function(m, name, smaller) {
  test <- anova(update(m, smaller), m)
  list(name = name, df = test$Df[2], f_value = test$F[2], p_value = test$`Pr(>F)`[2])
}
case <- function(formula, ..., options = setNames(list(), character(0))) {
  list(formula = formula, options = options, model = list(...))
}

cases <- list()
m <- lm(y ~ g * h + x, d)
cases$factorial <- case("y ~ g*h + x",
  variables = list(dropping(m, "g", y ~ h + x), dropping(m, "h", y ~ g + x)),
  means = c(means(m, "g"), means(m, "g", "h"), means(m, "h", "g")),
  contrasts = c(contrasts(m, "g"), contrasts(m, "g", "h"), contrasts(m, "h"))
)
m <- lm(y ~ g * x + z, d)
v <- sandwich::vcovHC(m, "HC3")
at <- list(x = typical(d$x))
cases$robust <- case("y ~ g*x + z",
  options = list(standard_errors = "HC3"),
  means = means(m, "g", "x", at = at, vcov. = v),
  contrasts = c(contrasts(m, "g", vcov. = v), contrasts(m, "g", "x", at = at, vcov. = v)),
  slopes = c(slopes(m, "x", vcov. = v), slopes(m, "x", "g", vcov. = v))
)
m <- lm(y ~ g * x + z, d)
centred <- car::Anova(lm(y ~ g * I(x - mean(x)) + z, d, contrasts = list(g = contr.sum)), type = 3)
cases$main_effects <- case("y ~ g*x + z", effect_tests = list(
  list(variables = list("g"), df = 2, f_value = centred$`F value`[2]),
  list(variables = list("x"), df = 1, f_value = centred$`F value`[3]),
  list(variables = list("g", "x"), df = 2, f_value = centred$`F value`[5])
))
m <- lm(y ~ x * z + h, d)
cases$moderation <- case("y ~ x*z + h",
  options = list(variables = list(z = list(at = c(12, 15.5)))),
  slopes = c(slopes(m, "x", "z", at = list(z = c(12, 15.5))), slopes(m, "z", "x", at = at))
)
m <- lm(y ~ poly(x, 3) + log(z) + g, d)
cases$curves <- case("y ~ poly(x, 3) + log(z) + g",
  variables = list(dropping(m, "x", y ~ log(z) + g)),
  means = means(m, "g"),
  slopes = c(slopes(m, "x", "x", at = at), slopes(m, "z"))
)
m <- lm(log(y) ~ g + x, d, weights = w)
at <- list(x = weighted.mean(d$x, d$w))
back <- as.data.frame(summary(emmeans(m, "g", at = at), type = "response"))
ratios <- confint(pairs(emmeans(m, "g", at = at), reverse = TRUE), type = "response")
cases$logged <- case("log(y) ~ g + x",
  options = list(weights = "w"),
  means = lapply(1:3, function(i) {
    list(level = letters[i], response = back$response[i], response_low = back$lower.CL[i])
  }),
  contrasts = lapply(1:3, function(i) list(ratio = ratios$ratio[i], ratio_high = ratios$upper.CL[i]))
)
cases$three_way_pairs <- case("y ~ g*h*x", three_way_effects = contrasts(
  lm(y ~ g * h * x, d), "g", c("h", "x"), at = list(x = typical(d$x))
))
cases$three_way_slopes <- case("y ~ x*z*h", three_way_effects = slopes(
  lm(y ~ x * z * h, d), "x", c("z", "h"), at = list(z = typical(d$z))
))
d$plot <- factor(paste0(d$g, d$k %% as.integer(d$g)))
m <- lm(y ~ g + plot + h + x, d)
cases$nested <- case("y ~ g + plot + h + x", means = c(means(m, "h"), means(m, "g")))

jsonlite::write_json(cases, "effects.json", auto_unbox = TRUE, digits = 12, null = "null")
