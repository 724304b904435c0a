# Writes 100 small random-slope data sets to mixed_hard.csv.gz, and the lowest REML criterion that
# lme4 reaches on each, with its default and with a tight optimiser, to mixed_hard.json.
suppressMessages(library(lme4))
set.seed(5)
simulate_set <- function(set) {
  group_count <- sample(4:10, 1)
  group <- rep(seq_len(group_count), sample(3:7, group_count, TRUE))
  x <- round(rnorm(length(group), sample(c(0, 3, 20), 1), sample(c(0.3, 1, 5), 1)), 2)
  intercepts <- rnorm(group_count)
  r <- sample(c(-1, -0.9, 0, 0.9, 1), 1)
  slopes <- r * intercepts + sqrt(1 - r^2) * rnorm(group_count)
  sds <- sample(c(0, 0.1, 1, 5), 2, TRUE)
  y <- round(x + sds[1] * intercepts[group] + sds[2] * slopes[group] * x + rnorm(length(x)), 2)
  data.frame(set, group, x, y)
}
sets <- lapply(1:100, simulate_set)
write.csv(do.call(rbind, sets), gzfile("mixed_hard.csv.gz"), row.names = FALSE)
controls <- list(
  lmerControl(calc.derivs = FALSE),
  lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10), calc.derivs = FALSE)
)
find_criterion <- function(d) {
  min(sapply(controls, function(control) REMLcrit(lmer(y ~ x + (x | group), d, control = control))))
}
criteria <- suppressWarnings(suppressMessages(sapply(sets, find_criterion)))
jsonlite::write_json(criteria, "mixed_hard.json", digits = 7)
