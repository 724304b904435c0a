title: Volume growth of boreal forest stands
description: >-
  Annual volume growth in 28 stands, against their basal area, their site index and the share of
  the basal area that is black spruce.
data: forest.csv
formula: CuFt ~ BA/ac + SI + %BA Bspruce
variables:
  CuFt: {label: Volume growth, unit: ft³/acre}
  BA/ac: {label: Basal area, unit: ft²/acre}
  SI: {label: Site index}
  "%BA Bspruce": {label: Black spruce, unit: "%"}
