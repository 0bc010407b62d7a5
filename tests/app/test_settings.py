"""One settings model behind flags, YAML and keywords, and a plain message for each mistake."""

import subprocess
import sys
from pathlib import Path

import pytest

from outfold import InputError
from outfold.adapters.prefect import server as prefect_server
from outfold.app.cli import COMMANDS
from outfold.core.settings.config import read_config
from outfold.core.settings.flows import FLOWS
from outfold.core.settings.parsing import fields_of, parse_settings
from outfold.core.settings.runs import TrainSettings

ROOT = Path(__file__).parents[2]


@pytest.fixture
def launched(monkeypatch):
    """The settings with which a command would have started its flow."""
    seen = []
    monkeypatch.setattr("outfold.app.cli.verdict.tell", lambda work, _: seen.append(work.args[1]))
    return seen


def test_flags_yaml_and_keywords_mean_the_same(cli, launched, tmp_path):
    data = str(tmp_path / "a.csv")
    (tmp_path / "run.yaml").write_text(
        "data: a.csv\ntarget: on\ndrop: [007, 'size, cm']\nmodels: linear,lda\nbudget: 60\n"
        "independent: yes\npositive: no\nregister: churn\ntypes: {zip: category}\nfail-on: leak"
    )
    flags = "--target on --drop 007 --models linear,lda --budget 60 --independent --positive no"
    flags += " --register churn --types zip=category --fail-on leak"
    cli("train", data, *flags.split(), "--drop", "size, cm")
    cli("run", tmp_path / "run.yaml")
    keywords = {
        "data": data,
        "target": "on",
        "drop": ["007", "size, cm"],
        "models": ["linear", "lda"],
        "budget": 60,
        "independent": True,
        "positive": "no",
        "register": "churn",
        "types": {"zip": "category"},
        "fail_on": "leak",
    }
    assert launched == [parse_settings(TrainSettings, keywords)] * 2


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("data: a.csv\ntraget: y", "Did you mean 'target'?"),
        ("data: a.csv", "'target' is needed"),
        ("data: a.csv\ntarget: y\nbudget: soon", "'budget' cannot be 'soon'"),
        ("data: a.csv\ntarget: y\nbudget: 2", "start-up"),
        ("data: a.csv\ntarget: y\ntarget: z", "given twice"),
        ("data: a.csv\ntarget: y\nrefit: m\nmodels: lda", "no effect with refit"),
        ("flow: trian", "Did you mean 'train'?"),
        ("data: [a.csv", "not valid YAML"),
        ("", "should hold lines"),
    ],
)
def test_a_bad_config_is_named_in_one_line(cli, tmp_path, config, words):
    (tmp_path / "bad.yaml").write_text(config)
    outcome = cli("run", tmp_path / "bad.yaml")
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert words in outcome.err and "bad.yaml" in outcome.err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train absent.csv --target Status", "no file absent.csv"),
        ("train CREDIT --target Stauts", "Did you mean 'Status'?"),
        ("train CREDIT --target Status --group Hmoe", "Did you mean 'Home'?"),
        ("train CREDIT --target Status --models forrest", "Did you mean 'forest'?"),
        ("train CREDIT --target Status --against absent.csv", "no file absent.csv"),
        ("train CREDIT --target Status --out CREDIT", "is a file"),
        ("train CREDIT --target Age --task ranking --also Price", "ranking cannot have"),
        ("lifecycle CREDIT --target Age --task ranking --register r", "can have no life cycle"),
        ("train CREDIT --taget Status", "Did you mean '--target'?"),
        ("train postgresql://me:secret@127.0.0.1/db --target y", "PGPASSWORD"),
        (f"drift CREDIT CREDIT --experiment {'e' * 501}", "1 to 500 characters"),
        (f"drift CREDIT CREDIT --out {'o' * 300}", "longer than the file system allows"),
        ("check ~$book.xlsx", "Put ./ before it"),
        ("monitor absent CREDIT", "no model at absent"),
        ("run absent.yaml", "Cannot read the config"),
        ("predict absent CREDIT", "--out"),
        ("trian", "Did you mean 'train'?"),
    ],
)
def test_bad_input_is_refused_before_any_server_starts(
    cli, credit, tmp_path, monkeypatch, line, words
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OUTFOLD_HOME", str(tmp_path / "workspace"))
    outcome = cli(*(credit if word == "CREDIT" else word for word in line.split()))
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert words in outcome.err and "secret" not in outcome.err
    assert not list(tmp_path.iterdir()) and tmp_path / "workspace" not in prefect_server._started


def test_what_a_problem_type_lacks_is_refused_before_it_is_deployed(cli, tmp_path):
    (tmp_path / "bad.yaml").write_text("data: a.csv\ntarget: y\ntask: ranking\nagainst: b.csv")
    outcome = cli("deploy", tmp_path / "bad.yaml", "--pool", "any")
    assert outcome.code == 2 and "bad.yaml: A ranking cannot have against" in outcome.err


def test_an_unknown_keyword_suggests_the_right_one():
    with pytest.raises(InputError, match="Did you mean 'register'"):
        parse_settings(TrainSettings, {"data": "a.csv", "target": "y", "registr": "x"})


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_every_setting(cli, capfd, command):
    with pytest.raises(SystemExit, match="0"):
        cli(command, "--help")
    text = capfd.readouterr().out
    assert text.startswith(f"usage: outfold {command}")
    if entry := FLOWS.get(command):
        flags = set(fields_of(entry.settings_class)) - set(entry.positional)
        assert all(f"--{name.replace('_', '-')}" in text for name in flags)


def test_help_imports_no_numerical_library():
    script = (
        "import sys, contextlib, outfold.app.cli\n"
        "with contextlib.suppress(SystemExit): outfold.app.cli.execute(['train', '--help'])\n"
        "sys.exit(bool({'numpy', 'pandas', 'prefect', 'mlflow'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda p: p.stem)
def test_the_example_configs_are_valid_and_their_tables_exist(path):
    config = read_config(path)
    tables = [getattr(config.settings, key) for key in FLOWS[config.flow].tables]
    assert all(Path(table).exists() for table in tables if table)


def test_init_writes_a_config_that_run_accepts(cli, credit, tmp_path):
    path = tmp_path / "deep" / "mine.yaml"
    assert cli("init", credit, "--target", "status", "--out", path).code == 0
    settings = read_config(path).settings
    assert (settings.data, settings.target) == (str(credit), "Status")
    assert cli("init", credit, "--target", "Status", "--out", path).code == 2


def test_every_setting_of_train_is_documented():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    names = fields_of(TrainSettings)
    assert not [
        n for n in names if f"`{n}" not in manual and f"--{n.replace('_', '-')}" not in manual
    ]
