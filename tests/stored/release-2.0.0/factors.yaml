data: data.csv
formula: ill ~ g*x + h
family: logistic
weights: w
compare:
  Linear: {formula: visits ~ g*h + log(x), family: linear}
  No events: {formula: spared ~ g + x, weights: null}
sections: summary
