title: Crashes at road junctions
description: Invented data on 180 junctions, each watched for two to eight years.
data: {path: junctions.csv, id: Junction}
formula: Crashes ~ log(Traffic) + Speed + Control + offset(log(Years))
family: negative_binomial
variables:
  Traffic: {unit: vehicles a day}
  Speed: {label: Approach speed, unit: km/h}
  Control: {levels: [give way, signals, roundabout]}
