# Forecast a year of house sales in each city. With `outfold serve`, do so every month, and end
# with exit code 3 if the last forecast did worse than its backtests allowed.
flow: forecast
data: ../data/houses.csv
target: sales
time: month
series: [city]
horizon: 12
fail_on: [forecast_error]
schedule: "0 6 2 * *"
out: ../out/houses
