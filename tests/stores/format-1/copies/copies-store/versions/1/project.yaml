name: copies
data: data.csv
target: bad
positive: 1
