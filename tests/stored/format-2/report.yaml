data: data.csv
formula: units, bought ~ cr(price, df=3) + center(day) + product
by: store
fail_on: drift
output: "{response}-{group}.csv"
