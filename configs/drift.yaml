# Compare two tables, and end with exit code 3 if they differ.
flow: drift
source: ../data/credit.csv
target: ../data/credit_later.csv
fail_on: [shifted]
out: ../out/credit-drift
