"""The audit: error, calibration and decision rates for each group of rows."""
