"""Each kind of `ServedPredictor`, one a file."""

# By stored name. A model's kinds alone are imported when it is loaded, which keeps that quick.
PREDICTOR_MODULES = {
    name: f"{__name__}.{name}"
    for name in ("target_model", "router", "multi_target", "cluster_model")
} | {"period_router": f"{__name__}.router"}
