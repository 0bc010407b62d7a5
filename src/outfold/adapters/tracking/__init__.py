"""Runs, models and the registry in MLflow. No other package imports it."""
