"""The catalogue, the source and the gates agree on the codes of findings."""

import ast
import tomllib
from pathlib import Path

import pytest

import outfold
from outfold.core.errors import InputError
from outfold.core.findings import CATALOGUE, Finding
from outfold.core.gates import check_gates, failed_gates
from outfold.core.settings.flows import FLOWS
from outfold.core.settings.parsing import fields_of, parse_settings
from outfold.data.notes import Note, findings_of
from outfold.data.uninformative_columns import left_out_findings

ROOT = Path(__file__).parents[2]
NOTES = [code for code, entry in CATALOGUE.items() if entry.counts]


@pytest.fixture(scope="module")
def nodes():
    paths = [path for part in ("src", "flows", "tasks") for path in (ROOT / part).rglob("*.py")]
    # Settings and the command line name codes, but make no finding.
    paths = [path for path in paths if path.parent.name not in ("settings", "cli")]
    return [node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))]


def test_a_finding_with_an_unknown_code_is_a_fault_of_the_program():
    with pytest.raises(LookupError, match=r"'laek' has no entry in core/findings\.toml"):
        Finding("laek", "warned", "")


@pytest.mark.parametrize(("kind", "known"), [("Finding", CATALOGUE), ("Note", NOTES)])
def test_every_code_that_the_source_writes_out_is_in_the_catalogue(nodes, kind, known):
    calls = [n for n in nodes if isinstance(n, ast.Call) and getattr(n.func, "id", "") == kind]
    codes = {n.args[0].value for n in calls if n.args and isinstance(n.args[0], ast.Constant)}
    # Serving counts values out of range as notes, but words their finding itself.
    assert codes and codes - set(known) <= {"out_of_range"}


def test_the_catalogue_has_no_code_that_nothing_makes(nodes):
    made = {node.value for node in nodes if isinstance(node, ast.Constant)}
    reasons = {reason: reason for reason in ("identifier", "empty", "constant")}
    made |= {finding.code for finding in left_out_findings(reasons)}
    assert [code for code, each in CATALOGUE.items() if not (code in made or each.gate_only)] == []


def test_no_code_is_listed_under_two_topics():
    topics = tomllib.loads((ROOT / "src/outfold/core/findings.toml").read_text("utf-8"))
    assert [code for entries in topics.values() for code in entries] == list(CATALOGUE)


def test_notes_are_worded_and_ordered_by_the_catalogue():
    footer, trimmed = findings_of([Note("trimmed", 5, "city"), Note("footer_rows", 2)])
    assert footer.message == "2 rows of totals or notes skipped. --footer-rows 0 keeps them."
    assert (footer.status, trimmed.status) == ("warned", "passed")
    assert (footer.badge, trimmed.badge) == ("warned", "note")


def test_failures_always_fail_and_warnings_and_verdicts_only_if_named():
    statuses = {"wrong_type": "failed", "leak": "warned", "outlier": "passed", "recheck": "not_run"}
    findings = [Finding(code, status, "") for code, status in statuses.items()]
    assert failed_gates(findings, "shifted", ()) == ["wrong_type"]
    gates = (*statuses, "shifted")
    assert failed_gates(findings, "shifted", gates) == ["wrong_type", "leak", "shifted"]
    assert failed_gates(findings, None, gates) == ["wrong_type", "leak"]


@pytest.mark.parametrize("flow", FLOWS)
def test_every_flow_refuses_a_mistyped_gate_and_takes_every_code(flow):
    kind = FLOWS[flow].settings_class
    needed = {key: "1" for key, field in fields_of(kind).items() if field.is_required()}
    assert parse_settings(kind, needed | {"fail_on": list(CATALOGUE)}).fail_on == tuple(CATALOGUE)
    assert set(parse_settings(kind, needed).fail_on) <= set(CATALOGUE)
    with pytest.raises(InputError, match=r"'shifed' is neither\. Did you mean 'shifted'\?"):
        parse_settings(kind, needed | {"fail_on": "leak,shifed"})


def test_gates_that_are_no_findings_codes_are_accepted():
    gates = ("none", "shifted", "harmless", "gate")
    assert check_gates(gates) == gates


@pytest.mark.parametrize(
    "command",
    [
        "train absent.csv --target y --fail-on Leak",
        "run job.yaml",
        "serve job.yaml",
        "deploy job.yaml --pool pool",
    ],
)
def test_a_mistyped_gate_is_exit_2_before_the_table_is_opened(command, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.yaml").write_text("data: absent.csv\ntarget: y\nfail_on: [no_signal, leaks]\n")
    outcome = cli(*command.split())
    assert outcome.code == 2 and "Did you mean 'leak'?" in outcome.err


def test_python_refuses_a_mistyped_gate_before_the_table_is_opened():
    with pytest.raises(InputError, match="Did you mean 'no_signal'"):
        outfold.train("absent.csv", "y", fail_on=["nosignal"])
