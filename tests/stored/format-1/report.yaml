data: data.csv
formula: y ~ x*h + g + u
variables: {g: {reference: b}}
weights: w
standard_errors: {cluster: site}
selection: {method: backward}
best_subsets: true
box_cox: true
compare: {Smaller: y ~ x}
hypotheses: [x = 1]
predict: [{x: 20, h: p, g: a, u: 0, w: 1}]
sections: [summary, changes]
