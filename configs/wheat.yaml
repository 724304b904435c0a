title: Wheat yield by soil and fertiliser
description: Simulated plots, to show factors and an interaction.
data: {path: wheat.csv, id: Plot}
formula: Yield ~ Nitrogen * Soil + Irrigated + Rain
variables:
  Yield: {unit: t/ha}
  Nitrogen: {unit: kg/ha}
  Rain: {label: Rainfall, unit: mm}
  Soil: {levels: [sand, loam, clay], reference: loam}
