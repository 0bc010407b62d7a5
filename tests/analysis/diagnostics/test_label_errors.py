from dataclasses import replace

import numpy as np

from outfold.analysis.diagnostics import cross_fit
from outfold.analysis.diagnostics.label_errors import find_label_errors


def test_flipped_labels_head_the_list_with_the_likelier_label(study, random):
    truth = np.arange(450) % 3
    X = 5 * np.eye(3)[truth] + random.normal(size=(450, 3))
    y = np.where(np.arange(450) < 12, (truth + 1) % 3, truth)
    found = study(X, y, predict=True)
    assert set(found["mislabel"].rows[:10]) <= set(range(1, 13))
    assert 10 <= len(found["mislabel"].rows) <= 14
    why = found.tables["flagged_rows"].query("finding == 'mislabel' and row == 1")["why"].item()
    assert why.startswith("the label 'class 1'") and why.endswith("'class 0' is likelier")


def test_a_label_is_not_flagged_for_being_rare(study, random):
    problem = study.problem_of(random.normal(size=(1000, 1)), np.arange(1000) < 20)
    errors = find_label_errors(problem, np.arange(1000), np.tile([0.98, 0.02], (1000, 1)))
    assert errors.finding.status == "passed"


def test_rows_keep_their_numbers_when_only_later_ones_were_held_out(study, random):
    problem = study.problem_of(random.normal(size=(40, 1)), np.arange(40) % 2)
    probabilities = np.eye(2)[problem.y[20:]] * 0.98 + 0.01
    probabilities[3] = probabilities[3, ::-1]
    problem = replace(problem, rows=problem.rows + 100)
    errors = find_label_errors(problem, np.arange(20, 40), probabilities)
    assert errors.finding.rows == (124,)


def test_the_trees_of_a_wide_table_get_its_telling_columns(study, random, monkeypatch):
    monkeypatch.setattr(cross_fit, "_MAX_FOR_TREES", 5)
    X = random.normal(size=(300, 40))
    problem = study.problem_of(X, (X[:, 33] > 0) & (X[:, 7] > -0.5))
    stages = cross_fit._Stages(problem, 0)
    assert len(stages.columns) == 5 and {7, 33} <= set(stages.columns)
    assert (stages.predict(problem, np.arange(300))[-1].argmax(axis=1) == problem.y).mean() > 0.9
