"""What the report says of thresholds, and of a class too rare to be predicted."""

from dataclasses import replace

import numpy as np
import pytest
from analysis.explanation.made_up import YES_NO, known, uniform
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score

from outfold.analysis.explanation.class_projections import project_classes
from outfold.core.problem import Target
from outfold.report.blocks import Chapter, verdict_of
from outfold.report.chapters.errors import threshold_chapter
from outfold.report.chapters.further_targets import further_chapters


def binary(offset, slope=4):
    def chances(f):
        yes = expit(offset + slope * f.x1.to_numpy())
        return np.column_stack([1 - yes, yes])

    features = uniform(3000, 1)
    y = np.random.default_rng(1).random(3000) < chances(features)[:, 1]
    return known(features, chances, y.astype(int), YES_NO)


def test_the_thresholds_agree_with_scikit_learn_under_weights():
    trained = binary(-3)
    weights = np.random.default_rng(2).exponential(size=3000)
    trained = replace(trained, problem=replace(trained.problem, weights=weights))
    table = threshold_chapter(trained).tables["thresholds"]
    assert len(table) > 5
    for row in table.itertuples():
        pair = trained.problem.y, trained.held_out[:, 1] > row.threshold
        assert row.recall == pytest.approx(recall_score(*pair, sample_weight=weights))
        assert row.precision == pytest.approx(precision_score(*pair, sample_weight=weights))
        assert row.flagged == pytest.approx(np.average(pair[1], weights=weights))


def test_a_class_that_is_never_predicted_gets_a_threshold_and_costs():
    chapter = threshold_chapter(binary(-6))
    (finding,) = chapter.findings
    assert finding.raised and "finds none of" in finding.message
    assert "--threshold 0.05" in finding.message and '{"yes": {"no": 19}}' in finding.message
    assert "no held-out row reaches" in chapter.verdict[0]


def test_no_warning_for_a_common_class_a_chosen_rule_or_no_signal():
    rare = binary(-6)
    chosen = replace(rare, metric=replace(rare.metric, payoff=np.diag([0.05, 0.95])))
    for trained in (binary(-2), chosen, binary(-3, slope=0)):
        assert not threshold_chapter(trained).findings[0].raised
    assert "above a probability of 0.05" in threshold_chapter(chosen).verdict[0]


def test_an_overlooked_class_among_several_is_named():
    def chances(f):
        rare = 0.2 * f.x1**4
        return np.column_stack([(1 - rare) * f.x2, (1 - rare) * (1 - f.x2), rare])

    features = uniform(2000, 2)
    y = np.random.default_rng(0).multinomial(1, chances(features)).argmax(axis=1)
    trained = known(features, chances, y, Target("y", "multiclass", ("a", "b", "c")))
    message = threshold_chapter(trained).findings[0].message
    assert "rows of 'c'," in message and "balanced_accuracy" in message


def test_sentences_about_another_model_come_last():
    other = further_chapters({"z": [Chapter("models", "Score", verdict=["Expect 1."])]})
    main = Chapter("explanations", "Importance", verdict=["It relies on x."])
    assert verdict_of([*other, main]) == ("It relies on x.", "For 'z': Expect 1.")


def test_the_maps_ring_no_label_for_being_rare():
    trained = binary(-3.5, slope=1)
    maps = project_classes(trained, 0)
    assert maps.y.sum() > 10 and len(maps.doubtful) == 0
