"""What to distrust in a forecast, and how earlier forecasts turned out."""
