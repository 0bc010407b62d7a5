# outfold run configs/train.yaml
# Any flag of `outfold train --help` can be a key here. Paths are relative to this file.
flow: train
data: ../data/credit.csv
target: Status
against: ../data/credit_later.csv
register: credit
out: ../out/credit
