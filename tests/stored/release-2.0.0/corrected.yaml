data: data.csv
formula: ill ~ g + plot + x
family: logistic
validate: {folds: w}
compare:
  Risks: {family: poisson, standard_errors: HC0}
  Absorbed: {formula: visits ~ x | w + w:g, family: linear}
sections: summary
