title: Volume growth of boreal forest stands
description: >-
  Annual volume growth in 28 stands, against their basal area and the share of it that is black
  spruce.
data: forest.csv
formula: CuFt ~ BA/ac + %BA Bspruce
variables:
  CuFt: {label: Volume growth, unit: ft³/acre}
  BA/ac: {label: Basal area, unit: ft²/acre}
  "%BA Bspruce": {label: Black spruce, unit: "%"}
