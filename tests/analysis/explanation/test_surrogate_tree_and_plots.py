import numpy as np
import pandas as pd
import pytest
from analysis.explanation.made_up import YES_NO, fitted, known, mixed, mixed_signal, noisy, uniform
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import precision_recall_curve, silhouette_score

from outfold.analysis.explanation.class_projections import discriminant_projection, project_classes
from outfold.analysis.explanation.prediction_errors import calibration_curve, roc_and_precision
from outfold.analysis.explanation.surrogate_tree import fit_surrogate_tree
from outfold.core.problem import Target

THREE = Target("y", "multiclass", ("a", "b", "c"))


def meets(frame, condition):
    column, value = frame[condition.column], condition.value
    if condition.relation in ("<=", ">"):
        side = column <= value if condition.relation == "<=" else column > value
        return side | (column.isna() & condition.or_missing)
    same = column.isna() if value is None else column == value
    return same if condition.relation == "is" else ~same


@pytest.mark.parametrize("seed", range(4))
def test_the_rules_as_written_divide_the_rows_and_give_their_means(seed):
    features = mixed(500, seed)
    y = noisy(mixed_signal(features) + 6 * features["size"].isna() + 5 * features.colour.isna())
    leaves = fit_surrogate_tree(known(features, mixed_signal, y), seed).leaves
    members = np.array(
        [np.all([meets(features, c) for c in leaf.conditions], axis=0) for leaf in leaves]
    )
    assert (members.sum(axis=0) == 1).all()
    assert [leaf.prediction[0] for leaf in leaves] == pytest.approx([y[m].mean() for m in members])


def test_the_surrogate_tree_is_scored_on_rows_that_it_never_saw():
    tree = fit_surrogate_tree(known(uniform(200, 50), lambda f: 0 * f.x1), 0)
    assert tree.score > tree.model_score + 0.1


def test_maps_show_no_separation_in_noise():
    maps = project_classes(fitted(uniform(90, 500), np.arange(90) % 3, THREE), 0)
    assert silhouette_score(maps.discriminant, maps.y) < 0.05
    assert silhouette_score(maps.proximity, maps.y) < 0.05


def test_maps_part_real_classes_and_mark_wrong_labels():
    y = np.arange(300) % 3
    features = uniform(300, 5) + 2 * np.eye(5)[y]
    wrong = np.arange(0, 300, 25)
    y[wrong] = (y[wrong] + 1) % 3
    maps = project_classes(fitted(features, y, THREE), 0)
    assert min(silhouette_score(m, maps.y) for m in (maps.discriminant, maps.proximity)) > 0.5
    assert set(maps.rows[maps.doubtful]) == set(wrong + 1) & set(maps.rows) != set()


@pytest.mark.parametrize("classes", [2, 4])
def test_the_first_discriminant_agrees_with_scikit_learn(classes):
    y = np.arange(600) % classes
    x = uniform(600, 5).to_numpy() + 0.3 * np.outer(y, [1, 0, -1, 0, 0])
    ours = discriminant_projection(x, y, x, 0)
    theirs = LinearDiscriminantAnalysis().fit_transform(x, y)
    assert abs(np.corrcoef(ours[:, 0], theirs[:, 0])[0, 1]) > 0.999
    assert abs(np.corrcoef(ours.T)[0, 1]) < 0.01


def test_one_number_still_gives_a_map():
    x = pd.DataFrame({"x": np.arange(40.0)})
    maps = project_classes(fitted(x, (x.x > 20) * 1, YES_NO), 0)
    assert maps.discriminant.shape == maps.proximity.shape == (len(maps.y), 2)


def test_the_calibration_curve_holds_the_diagonal_only_for_honest_probabilities():
    rng = np.random.default_rng(0)
    chance = rng.beta(0.3, 3, 20_000)
    happened, weights = rng.random(20_000) < chance, np.ones(20_000)
    predicted, _, low, high = calibration_curve(chance, happened, weights)
    assert np.mean((low <= predicted) & (predicted <= high)) >= 0.8
    predicted, _, low, _ = calibration_curve(chance / 2, happened, weights)
    assert np.mean(low <= predicted) <= 0.3


def test_precision_and_recall_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    given, happened, weights = rng.random(200).round(1), rng.random(200) < 0.3, rng.random(200)
    precision, recall, _ = precision_recall_curve(happened, given, sample_weight=weights)
    _, our_recall, our_precision = roc_and_precision(given, happened, weights)
    assert our_precision[1:] == pytest.approx(precision[-2::-1])
    assert our_recall == pytest.approx(recall[::-1])
