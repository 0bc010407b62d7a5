"""A credential is masked in every form of address, and nothing else is."""

import json
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pandas as pd
import pytest

import outfold
from outfold.adapters.tracking.store import connect
from outfold.core.credentials import without_secrets
from outfold.core.settings.runs import TrainSettings

FORMS = [
    "host=127.0.0.1 user=u password=SEC;RET dbname=d",
    "password = 'SEC \\' RET' host=h",
    "/work/password=SEC/RET host=h",
    "host=h sslpassword=SEC\\ RET",
    "PGPASSWORD=SECRET psql",
    "Driver={ODBC Driver 18};Server=h;Uid=u;Pwd=SEC RET;Encrypt=yes",
    "Server=h;PWD={SEC;}}RET}",
    'Password="SEC;RET";Server=h',
    "Pwd=SEC RET;Server=h",
    "DefaultEndpointsProtocol=https;AccountName=a;AccountKey=SEC+/RET==",
    "jdbc:sqlserver://h:1433;user=u;password=SECRET",
    "jdbc:postgresql://h/d?user=u&password=SEC&RET&ssl=true",
    "jdbc:oracle:thin:scott/SECRET@h:1521/d",
    "postgresql://u:SEC@/#?RET@h:5432/d",
    "postgresql://me@firm:12/SECRET@h/d",
    "postgresql://u:SEC RET@h/d",
    "postgresql://u@h:5432/d?password=SEC@RET",
    "mssql+pyodbc:///?odbc_connect=Server%3Dh%3BPwd%3DSECRET%3BUid%3Du",
    "redis://:SECRET@h",
    "s3:/key:SEC/RET@bucket/out",
    "u:SECRET@tcp(h:3306)/d",
    "https://SECRET@h/a.csv",
    "https://h/a.csv?sv=2022&sig=SEC%2BRET&se=2030",
    "https://h/a?X-Amz-Credential=SEC&X-Amz-Security-Token=SEC&X-Amz-Signature=RET",
    "https://h/a?key=SECRET",
    "https://h/a#access_token=SECRET",
    "host=h token=SECRET",
    '{"user": "u", "password": "SECRET"}',
    "Authorization: Bearer SEC.RET",
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("quote", [str, repr, json.dumps, "There is no file {}. Check it.".format])
def test_a_secret_is_masked(form, quote):
    masked = without_secrets(quote(form))
    assert "SEC" not in masked and "RET" not in masked and "***" in masked


@pytest.mark.parametrize(
    "text",
    [
        "MLflow at http://127.0.0.1:5000 has no model models:/credit@champion. Ask me@firm.org.",
        "postgresql://me@h:5432/d?sslmode=require&sslkey=/keys/me.key",
        "sqlite:////data/12:30@site.db",
        "/data/token=btc/key=1/part-0.parquet",
        "SELECT * FROM t WHERE token='btc' AND has_password = 1 AND key=2",
        "--env 'PGPASSWORD={{ prefect.blocks.secret.NAME }}'",
    ],
)
def test_other_text_is_left_alone(text):
    assert without_secrets(text) == text


def test_the_rest_of_an_address_stays_whatever_the_password():
    rng = random.Random(0)
    for _ in range(300):
        password = "".join(rng.choices("ab1@/#?:%!$*()[]{}+,~", k=rng.randint(1, 12)))
        for form in ("at postgresql://me:{}@h/d now", "host=h password='{}' user=u"):
            assert without_secrets(form.format(password)) == form.format("***").replace("'", "")


@pytest.mark.parametrize("form", FORMS)
def test_an_address_with_a_secret_is_refused_before_any_run(cli, credit, form, monkeypatch):
    monkeypatch.setattr("outfold.adapters.prefect.server.start_early", pytest.fail)
    variable = "AWS_SECRET_ACCESS_KEY"  # which a remedy names
    for words in (["train", form, "--target", "y"], ["monitor", form, credit], ["check", form]):
        done = cli(*words)
        said = done.err.replace(variable, "")
        assert done.code == 2 and "SEC" not in said and "RET" not in said
    with pytest.raises(outfold.InputError) as caught:
        outfold.drift(credit, form)
    assert "SEC" not in str(caught.value).replace(variable, "")


def test_masking_adds_no_default_to_the_settings_given():
    settings = TrainSettings(data="a.db", target="y", query="pwd=SECRET")
    given = settings.model_dump(mode="json", exclude_defaults=True)
    assert given == {"data": "a.db", "target": "y", "query": "pwd=***"}
    assert settings.query == "pwd=SECRET"


def test_a_secret_in_a_query_is_recorded_nowhere(credit, served, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as link:
        pd.read_csv(credit, nrows=60).to_sql("t", link, index=False)
    query = "SELECT * FROM t WHERE 'host=h password=SECRET' != ''"
    result = outfold.drift(tmp_path / "a.db", tmp_path / "a.db", query=query)
    run = connect().get_run(result["run_id"])
    files = Path(connect().download_artifacts(result["run_id"], "", str(tmp_path))).glob("*.json")
    flow_run = httpx.get(f"{served}/flow_runs/{result['prefect_run_id']}").text
    recorded = [repr(run), flow_run, result.html, *(file.read_text() for file in files)]
    assert sum("password=***" in text for text in recorded) >= 4
    assert not any("SECRET" in text for text in recorded)
