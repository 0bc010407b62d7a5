"""Each stage is handed its own settings alone, and a flow's settings are stored as ever."""

import ast
from pathlib import Path
from typing import get_args

import pytest

from outfold.core.problem_types import PROBLEM_TYPES
from outfold.core.settings import analysis, data, learn, runs, serving
from outfold.core.settings.analysis import ChallengeSettings, LifecycleInputSettings
from outfold.core.settings.base import Settings
from outfold.core.settings.data import ReadSettings, Task
from outfold.core.settings.learn import SearchSettings
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.runs import LifecycleSettings, RunSettings, UpdateSettings

ROOT = Path(__file__).parents[2]
CLASSES = {
    name: value
    for module in (analysis, data, learn, runs, serving)
    for name, value in vars(module).items()
    if isinstance(value, type) and issubclass(value, Settings)
}
# A setting from each class that the life cycle's is made of.
GIVEN = {
    **{"data": "a.csv", "target": "y", "register": "r", "drop": "d", "also": "z", "seed": 3},
    **{"tolerance": 0.2, "min_shift": 0.3, "id": "i", "coefficient_intervals": "robust"},
    **{"outliers": "remove", "selector": "l1", "metric": "f1", "recheck": "nested", "cores": 2},
    **{"time": "t", "fail_on": "leak", "explain": "thorough", "separator": ";"},
    **{"suite": "s.json", "window": "2 weeks"},
}


def test_a_part_has_only_its_own_fields():
    settings = parse_settings(LifecycleSettings, GIVEN)
    assert settings.part(SearchSettings) == SearchSettings(seed=3, selector="l1", metric="f1")
    assert not hasattr(settings.part(SearchSettings), "cores")
    challenge = ChallengeSettings(seed=3, group=None, time="t", span=(14, "day"), holdout=0.3)
    assert settings.part(ChallengeSettings) == challenge
    assert settings.part(LifecycleInputSettings).named_columns == ("d", "z", "t")


def test_the_reader_is_told_of_dropped_columns_folds_and_a_suite():
    reading = parse_settings(LifecycleSettings, GIVEN).part(ReadSettings)
    assert reading == ReadSettings(separator=";", drop=("d",), structure=("t",), suite="s.json")
    assert UpdateSettings(model="m", data="a.csv").part(ReadSettings) == ReadSettings()


def test_the_digest_is_the_one_that_registries_already_hold():
    assert parse_settings(LifecycleSettings, GIVEN).digest == "decd1ec45ca6bced"


def test_task_takes_the_name_of_every_problem_type():
    assert list(get_args(Task)) == list(PROBLEM_TYPES)


def settings_parameters(function):
    """The class of each parameter, by name and in order. None where it is no settings class."""
    found = {}
    for parameter in (*function.args.args, *function.args.kwonlyargs):
        named = ast.unparse(parameter.annotation).split(" | ") if parameter.annotation else [""]
        if parameter.arg != "self":
            found[parameter.arg] = CLASSES.get(named[0].rpartition(".")[2])
    return found


def is_whole(value, names):
    """Whether an expression is a flow's settings, or a copy of them."""
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute):
        copies = value.func.attr in ("model_copy", "for_further_target")
        return copies and is_whole(value.func.value, names)
    return isinstance(value, ast.Name) and value.id in names


def handed_whole(sources):
    """The calls that give a flow's settings to a parameter that is declared as a stage's.

    A flow's class inherits from its stages' classes, so mypy accepts these.
    """
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    found = []
    for caller in functions:
        own = settings_parameters(caller)
        whole = {name for name, kind in own.items() if kind and issubclass(kind, RunSettings)}
        for node in ast.walk(caller) if whole else ():
            if isinstance(node, ast.Assign) and is_whole(node.value, whole):
                whole.add(ast.unparse(node.targets[0]))
            if not isinstance(node, ast.Call):
                continue
            name = ast.unparse(node.func).removesuffix(".submit").rpartition(".")[2]
            for callee in (each for each in functions if each.name == name):
                wanted = settings_parameters(callee)
                given = dict(zip(wanted, node.args, strict=False))
                given |= {keyword.arg: keyword.value for keyword in node.keywords}
                found += [
                    f"{caller.name}: {ast.unparse(node)}"
                    for key, value in given.items()
                    if is_whole(value, whole)
                    and wanted.get(key)
                    and not issubclass(wanted[key], RunSettings)
                ]
    return found


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("search(1, settings)", 1),
        ("search.submit(1, chosen=settings)", 1),
        ("own = settings.model_copy(); search(1, own)", 1),
        ("search(1, settings.part(SearchSettings))", 0),
    ],
)
def test_handing_down_whole_settings_is_noticed(body, count):
    stage = "def search(rows, chosen: SearchSettings | None): ..."
    assert len(handed_whole([stage, f"def flow(settings: TrainSettings): {body}"])) == count


def test_no_stage_is_handed_a_flows_whole_settings():
    paths = [path for top in ("src", "flows", "tasks") for path in (ROOT / top).rglob("*.py")]
    calls = handed_whole(path.read_text(encoding="utf-8") for path in paths)
    assert not calls, "Give these `settings.part(...)`:\n" + "\n".join(calls)
