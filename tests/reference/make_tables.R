# Writes tables.json: Table 1, steps and compared models of data.csv. Run it in this folder.
suppressMessages({library(sandwich); library(lmtest); library(MASS)})
d <- read.csv("data.csv", stringsAsFactors = TRUE)
d$event <- as.integer(d$z > 21.5)
d$count <- round(d$v^3 / 100)
gaps <- d
gaps$z[gaps$x > 48 | seq_len(nrow(d)) == 3] <- NA
gaps$h[c(5, 6)] <- NA
lacking <- !complete.cases(gaps)

smd <- function(m, v) max(combn(length(m), 2, function(i) abs(diff(m[i])) / sqrt(mean(v[i]))))
number <- function(name, by) {
  parts <- c(split(gaps[[name]], by), list(gaps[[name]]))
  rows <- lapply(unname(parts), function(all) {
    x <- na.omit(all)
    list(n = length(x), missing = sum(is.na(all)), mean = mean(x), sd = sd(x), median = median(x),
         q1 = quantile(x, 0.25, names = FALSE), q3 = quantile(x, 0.75, names = FALSE))
  })
  groups <- head(parts, -1)
  rows[[length(rows)]]$std_difference <- smd(sapply(groups, mean, na.rm = TRUE), sapply(groups, var, na.rm = TRUE))
  rows
}
shares <- prop.table(table(gaps$g, gaps$h), 1)[, "q"]
student <- function(x) t.test(x ~ lacking, var.equal = TRUE)$p.value
fisher <- function(x) min(sapply(levels(x), function(l) fisher.test(x == l, lacking)$p.value))

f_test <- function(a, i = 2) list(df = abs(a$Df[i]), f_value = a$F[i], p_value = a$`Pr(>F)`[i])
lr_test <- function(small, large) {
  a <- lrtest(small, large)
  list(df = a$Df[2], chi_square = a$Chisq[2], p_value = a$`Pr(>Chisq)`[2])
}
estimates <- function(m, ...) {
  s <- coeftest(m, ...)
  lapply(seq_len(nrow(s)), function(i) list(estimate = s[i, 1], std_error = s[i, 2]))
}
steps <- function(fit, test) {
  fits <- lapply(c("1", "u + h", "u + h + x", "u + h + x + g + x:g"), fit)
  lapply(2:4, function(i) {
    step <- list(f_test = test(fits[[i - 1]], fits[[i]]))
    if (!inherits(fits[[i]], "glm")) step$r_squared_change <- summary(fits[[i]])$r.squared - summary(fits[[i - 1]])$r.squared
    step
  })
}
linear <- function(right) lm(as.formula(paste("y ~", right)), d, weights = w)
tight <- glm.control(1e-12, 100)
negbin <- function(right) glm.nb(as.formula(paste("count ~", right)), d, control = tight)
logistic <- function(right) glm(as.formula(paste("event ~", right)), binomial, d, control = tight)
plain <- lm(y ~ x + g, d)

jsonlite::write_json(list(
  z = number("z", gaps$g),
  x = number("x", gaps$g),
  h = list(shares = unname(shares), std_difference = smd(shares, shares * (1 - shares))),
  incomplete = pmin(1, 5 * c(student(gaps$y), student(gaps$x), student(gaps$z),
                             fisher(gaps$h), 3 * fisher(gaps$g))),
  steps = list(
    classical = steps(linear, function(a, b) f_test(anova(a, b))),
    HC3 = steps(linear, function(a, b) f_test(waldtest(a, b, vcov = vcovHC(b, "HC3")))),
    logistic = steps(logistic, lr_test),
    negative_binomial = steps(negbin, lr_test)
  ),
  columns = list(
    Weighted = estimates(linear("x + g")),
    Late = estimates(lm(y ~ x + g, d, x > 20)),
    Clustered = estimates(plain, vcovCL(plain, d$site)),
    Event = estimates(logistic("x + g"))
  ),
  nested_wald = with(
    waldtest(logistic("x"), logistic("x + g + u"), vcov = sandwich, test = "Chisq"),
    list(df = Df[2], chi_square = Chisq[2], p_value = `Pr(>Chisq)`[2])
  ),
  nested_counts = list(theta = negbin("x")$theta, f_test = lr_test(negbin("x"), negbin("x + g + u")))
), "tables.json", auto_unbox = TRUE, digits = 13)
