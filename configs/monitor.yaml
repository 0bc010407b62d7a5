# After configs/train.yaml: does the model still hold on the later batch?
flow: monitor
model: ../out/credit/model
data: ../data/credit_later.csv
out: ../out/credit-monitor
