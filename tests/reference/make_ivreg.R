# Writes ivreg.json: AER::ivreg's answers on instruments.csv, for an instrumented
# interaction. Run it from this directory.
d <- read.csv("instruments.csv")
fit <- AER::ivreg(y ~ d + x + d:x | z + u + z:x + x, data = d)
table <- summary(fit, diagnostics = TRUE)
statistics <- unname(table$diagnostics[, "statistic"])
jsonlite::write_json(list(
  coefficients = data.frame(
    estimate = coef(fit), std_error = table$coefficients[, 2], row.names = NULL
  ),
  summary = list(s = table$sigma),
  overall_test = list(f_value = table$waldtest[1]),
  instruments = list(
    first_stage = data.frame(f_value = statistics[1:2]),
    wu_hausman = list(f_value = statistics[3]),
    sargan = list(chi_square = statistics[4])
  )
), "ivreg.json", auto_unbox = TRUE, digits = NA)
