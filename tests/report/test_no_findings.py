import ast
from pathlib import Path

import outfold.report


def constructs_a_finding(path):
    calls = (n for n in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(n, ast.Call))
    return any("Finding" in ast.unparse(call.func).split(".") for call in calls)


def test_the_report_constructs_no_finding():
    package = Path(outfold.report.__file__).parent
    assert constructs_a_finding(package.parent / "analysis/assessment/baselines.py")
    assert [path.name for path in package.rglob("*.py") if constructs_a_finding(path)] == []
