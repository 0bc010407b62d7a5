# Decide by cost, where lending to a bad applicant is five times as dear as refusing a good one.
flow: train
data: ../data/credit.csv
target: Status
costs:
  bad: {good: 5}
  good: {bad: 1}
models: [linear, additive, boosting]
drop: [Marital]
fail_on: [leak, no_signal]
out: ../out/credit-costs
