"""The migration of an archive from format 1, which named Python classes, to format 2.

It rewrites the JSON alone. A field that format 1 lacked takes its default, which must therefore
make a class behave as it did then.
"""

import re
from typing import Any

# Any other class's stored name is its own name in snake case.
_NAMES = {
    "AdaBoosted": "adaboost",
    "Additive": "additive_model",
    "Affine": "linear_model",
    "Assigner": "cluster_assigner",
    "Background": "shapley_background",
    "Bins": "quantile_bins",
    "Boosted": "boosted_trees",
    "Canary": "self_test",
    "CategoryCoder": "category_encoder",
    "Conformal": "conformal_predictor",
    "Constant": "constant_model",
    "Coverage": "conformal_coverage",
    "DateCoder": "date_encoder",
    "Dense": "dense_transform",
    "Discriminant": "discriminant_scores",
    "Encoder": "table_encoder",
    "Experts": "mixture_of_experts",
    "Gaussians": "gaussian_classifier",
    "Ingredient": "ensemble_member",
    "Kriging": "gaussian_process",
    "Levels": "drift_levels",
    "Member": "fitted_member",
    "Mixture": "cluster_mixture",
    "Nearest": "nearest_neighbours",
    "Network": "neural_network",
    "NumberScale": "cluster_scaler",
    "Period": "training_period",
    "Prototypes": "cluster_prototypes",
    "Quick": "probe_model",
    "RadialNetwork": "rbf_network",
    "Reference": "drift_reference",
    "Ridges": "projection_pursuit",
    "Scale": "drift_quantile_bins",
    "Sketch": "drift_sketch",
    "Space": "cluster_space",
    "Spread": "error_scale",
    "TextCoder": "text_encoder",
    "Trees": "lightgbm_trees",
    "Widths": "interval_widths",
}
_FIELDS = {
    "Candidate": {"most_stages": "max_stages"},
    "Dense": {"with_gaps": "with_missing"},
    "Ingredient": {"copies": "seeds"},
    "Levels": {"floor": "min_rows", "strangers": "expected_unseen"},
    "Recipe": {"ingredients": "members"},
    "Reference": {"sketch": "records"},
    "RowDependence": {"longer": "duration_ratio"},
    "Sketch": {"rulers": "bins"},
    "StoredBatch": {"look": "number"},
}


def migrate(node: Any) -> Any:
    match node:
        case list():
            return [migrate(item) for item in node]
        case {"pairs": pairs}:
            return {"pairs": migrate(pairs)}
        case {"class": "Model", "fields": fields}:
            return _node("model", schema=migrate(fields["schema"]), predictor=_predictor(fields))
        case {"class": name, "fields": fields}:
            renamed = _FIELDS.get(name, {})
            stored = _NAMES.get(name) or re.sub(r"\B(?=[A-Z])", "_", name).lower()
            return _node(stored, **{renamed.get(key, key): migrate(fields[key]) for key in fields})
    return node


def _predictor(model: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one class for every kind of model, nested for periods and further targets."""
    if model["target"] is None:
        return _node("cluster_model", assigner=migrate(model["predictor"]))
    parts = {key: migrate(model[key]) for key in ("score", "conformal", "background", "reference")}
    predictor = _node("target_model", ensemble=migrate(model["predictor"]), **parts)
    if model.get("same_period"):
        period, second = model["same_period"]
        within = _predictor(second["fields"])
        predictor = _node("period_router", later=predictor, period=migrate(period), within=within)
    if further := [_predictor(each["fields"]) for each in model["others"]]:
        predictor = _node("multi_target", main=predictor, further=further)
    return predictor


def _node(name: str, /, **fields: Any) -> dict[str, Any]:
    return {"class": name, "fields": fields}
