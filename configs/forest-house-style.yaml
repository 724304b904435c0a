title: Volume growth of boreal forest stands
author: Forest research group
data: forest.csv
formula: CuFt ~ BA/ac + %BA Bspruce
variables:
  CuFt: {label: Volume growth, unit: ft³/acre}
  BA/ac: {label: Basal area, unit: ft²/acre}
  "%BA Bspruce": {label: Black spruce, unit: "%"}
sections: [overview, coefficients, summary, anova, residual_plots, methods]
css: house-style/house.css
template: house-style/house.html.j2
