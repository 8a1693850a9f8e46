name: loans
data: data.csv
target: bad
positive: 1
id: case
protected: [sex]
special: {months: [-9]}
monotone: {income: decreasing}
columns:
  income: {label: Yearly income, reason: Income too low}
  marks: {reason: Derogatory marks on file}
  months: {codes: {-9: no record}}
policy: {max_overfit: 0.1}
monitor: {outcomes: batch.csv}
model: {seed: 1}
