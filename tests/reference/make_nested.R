# Writes nested.json: emmeans' results for plots nested in g, and an AUC within folds, for glm.csv.
# Run from this directory: Rscript make_nested.R
library(emmeans)
emm_options(msg.interaction = FALSE, msg.nesting = FALSE)
d <- read.csv("glm.csv", stringsAsFactors = TRUE)
d$plot <- factor(paste0(d$g, d$site %% (1 + as.integer(d$g))))
m <- lm(visits ~ g + plot + x, d)

list_pairs <- function(grid) {
  s <- na.omit(as.data.frame(summary(pairs(grid, reverse = TRUE), infer = TRUE)))
  pair <- do.call(rbind, strsplit(as.character(s$contrast), " - "))
  data.frame(level = pair[, 1], versus = pair[, 2], estimate = s$estimate, std_error = s$SE,
    p_value = s$p.value, ci_high = s$upper.CL)
}
outer_means <- emmeans(m, "g")
outer_test <- test(contrast(outer_means, "consec"), joint = TRUE)
inner_test <- anova(lm(visits ~ g + x, d), m)

concordant <- pair_count <- 0
for (fold in unique(d$w)) {
  held_out <- d[d$w == fold, ]
  p <- predict(glm(ill ~ x + g, binomial, d[d$w != fold, ]), held_out)
  differences <- outer(p[held_out$ill == 1], p[held_out$ill == 0], "-")
  concordant <- concordant + sum(differences > 0) + sum(differences == 0) / 2
  pair_count <- pair_count + length(differences)
}

jsonlite::write_json(list(
  means = data.frame(estimate = summary(outer_means)$emmean, std_error = summary(outer_means)$SE),
  contrasts = list(g = list_pairs(outer_means), plot = list_pairs(emmeans(m, ~ plot | g))),
  effect_tests = list(
    g = list(df = outer_test$df1, p_value = outer_test$p.value),
    plot = list(df = inner_test$Df[2], f_value = inner_test$F[2])
  ),
  auc = concordant / pair_count
), "nested.json", auto_unbox = TRUE, digits = 12)
