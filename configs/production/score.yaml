# Predicts each morning's batch with the champion. A batch that fails a gate publishes nothing.
flow: score
schedule: "0 6 * * 1-5"
timezone: Europe/Madrid

model: models:/credit-nightly@champion
data: ../../data/credit_later.csv
id: application
interval: 0.9
# predictions: scores/today.parquet
