"""What the report says of thresholds, and of a class too rare to be predicted."""

import re
from dataclasses import replace

import numpy as np
import pytest
from analysis.explanation.made_up import YES_NO, known, uniform, with_units
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score

from outfold.analysis.explanation.class_projections import project_classes
from outfold.core.problem import Target
from outfold.core.settings.serving import OutputSettings
from outfold.core.stats import clustered_share
from outfold.report.blocks import Chapter, Code, Grid, Plot, Points, verdict_of
from outfold.report.chapters.errors import error_chapters
from outfold.report.chapters.further_targets import further_chapters


def threshold_chapter(trained):
    return error_chapters(trained)[0]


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
    assert len(table) > 500
    for row in table[::60].itertuples():
        pair = trained.problem.y, trained.held_out[:, 1] > row.threshold
        assert row.recall == pytest.approx(recall_score(*pair, sample_weight=weights))
        assert row.precision == pytest.approx(precision_score(*pair, sample_weight=weights))
        assert row.flagged == pytest.approx(np.average(pair[1], weights=weights))


@pytest.mark.parametrize("slope", [4, 0.01])
def test_every_printed_threshold_gives_the_recall_or_precision_beside_it(slope):
    """Even where all the probabilities lie within a hundredth of each other."""
    trained = binary(-2, slope)
    y, chances = trained.problem.y == 1, trained.held_out[:, 1]
    chapter = threshold_chapter(trained)
    _, precise, fine = (block.frame for block in chapter.blocks if isinstance(block, Grid))
    assert len(fine) == 100 and (len(precise) > 5 or slope < 1)
    for measure, frame in [("recall", fine), ("precision", precise)]:
        for row in frame.to_dict("records"):
            flagged = chances > OutputSettings(threshold=row["threshold"]).threshold
            got = y[flagged].sum() / (y.sum() if measure == "recall" else flagged.sum())
            assert row[measure].startswith(f"{got:.1%} (")
            excess = got - int(row["required"][:-1]) / 100
            assert excess > -1e-9 and (measure == "precision" or excess < 1 / y.sum())
    command = next(block.text for block in chapter.blocks if isinstance(block, Code))
    assert command.split()[-1] == fine.set_index("required").loc["80%", "threshold"]
    assert chapter.files["thresholds.csv"]["recall"].diff().max() < 1.001 / y.sum()


def test_the_intervals_of_a_threshold_allow_for_groups_and_weights():
    trained = binary(-2)
    y, chances = trained.problem.y == 1, trained.held_out[:, 1]
    units, weights = (chances * 40).astype(int), np.random.default_rng(2).exponential(size=3000)
    trained = replace(with_units(trained, units), problem=replace(trained.problem, weights=weights))
    for row in threshold_chapter(trained).tables["thresholds"][100::150].to_dict("records"):
        flagged = chances > row["threshold"]
        for name, hits, among in [("recall", flagged, y), ("precision", y, flagged)]:
            shares = weights[among] / weights[among].sum()
            expected = clustered_share(hits[among], shares, units[among])
            assert [row[name + end] for end in ("", "_low", "_high")] == pytest.approx(expected)


def test_curves_classes_and_costs_agree_with_the_table_of_thresholds():
    trained, costs = binary(-2), np.array([[0.0, 1], [5, 0]])
    weights = np.random.default_rng(2).exponential(size=3000)
    problem, metric = (
        replace(trained.problem, weights=weights),
        replace(trained.metric, costs=costs),
    )
    thresholds, errors = error_chapters(replace(trained, problem=problem, metric=metric))
    own = thresholds.tables["thresholds"].query("threshold == 0.5").iloc[0]
    paid = costs[problem.y, trained.held_out.argmax(axis=1)]
    assert own.cost == pytest.approx(np.average(paid, weights=weights))
    positive = errors.tables["classes"].set_index("class").loc["yes"]
    assert (positive.recall, positive.precision) == pytest.approx((own.recall, own.precision))
    plots = {block.title: block for block in errors.blocks if isinstance(block, Plot)}
    for title, at in [
        ("ROC curve", (own.false_positive_rate, own.recall)),
        ("Precision-recall curve", (own.recall, own.precision)),
    ]:
        (rings,) = (mark for mark in plots[title].marks if isinstance(mark, Points))
        assert len(rings.names) > 4 and rings.names[0] == "0.5 (now)"
        assert (rings.x[0], rings.y[0]) == at


def test_held_out_rows_without_the_positive_class_give_no_thresholds():
    trained = binary(-2)
    rows = np.flatnonzero(trained.problem.y == 0)
    chapter = threshold_chapter(replace(trained, scored=rows, held_out=trained.held_out[rows]))
    assert "no held-out row has it" in chapter.verdict[0] and not chapter.files


def test_a_class_that_is_never_predicted_gets_a_threshold_and_costs():
    trained = binary(-6)
    chapter = threshold_chapter(trained)
    (finding,) = chapter.findings
    assert finding.raised and "finds none of" in finding.message
    threshold = float(re.search(r"--threshold ([\d.]+)", finding.message)[1])
    assert 0.5 <= recall_score(trained.problem.y, trained.held_out[:, 1] > threshold) < 0.52
    assert f'{{"yes": {{"no": {round(1 / threshold - 1)}}}}}' in finding.message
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
