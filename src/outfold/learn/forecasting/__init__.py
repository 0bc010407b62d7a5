"""Forecasts of many series: local and pooled models, weighted by rolling-origin backtests."""
