"""The webhook, against a listener on this machine."""

import base64
import logging

import pytest

from outfold.adapters import webhook
from outfold.core.errors import InputError


def fail(error):
    with pytest.raises(type(error)), webhook.reporting_failure("train"):
        raise error


def test_a_missing_file_is_told(cli, hook, tmp_path):
    assert cli("train", tmp_path / "<b>.csv", "--target", "y").code == 2
    (call,) = hook.calls
    assert (call["event"], call["flow"], call["exit_code"]) == ("failed", "train", 2)
    assert "<b>.csv" in call["message"] and "&lt;b&gt;.csv" in call["text"]


def test_a_password_in_a_source_is_neither_printed_nor_told(cli, hook):
    done = cli("train", "host=127.0.0.1 user=u password=SECRET", "--target", "y")
    assert done.code == 2 and len(hook.calls) == 1
    assert "SECRET" not in done.out + done.err + repr(hook.calls)


def test_cancelling_is_not_told(hook):
    fail(KeyboardInterrupt())
    assert not hook.calls


def test_a_busy_listener_is_tried_again(hook, capfd):
    hook.answers.append(503)
    fail(RuntimeError("postgresql://me:hunter2@db/x is down"))
    assert [call["message"] for call in hook.calls] == [
        "RuntimeError: postgresql://me:***@db/x is down"
    ] * 2
    assert not capfd.readouterr().err


@pytest.mark.parametrize("status", [302, 404])
def test_a_refusal_is_a_warning_without_the_url(hook, capfd, caplog, status):
    caplog.set_level(logging.DEBUG)
    hook.answers.append(status)
    fail(InputError("bad"))
    err = capfd.readouterr().err
    assert len(hook.calls) == 1 and f"answered {status}" in err
    assert hook.secret not in err + caplog.text


def test_a_login_in_the_url_becomes_a_header(hook, monkeypatch):
    monkeypatch.setenv(webhook.VARIABLE, hook.url.replace("://", "://me:p%40ss@"))
    fail(InputError("bad"))
    assert hook.calls[0]["login"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_a_mistyped_url_is_refused_before_any_work(cli, hook, monkeypatch):
    monkeypatch.setenv(webhook.VARIABLE, hook.url.removeprefix("http://"))
    done = cli("train", "absent.csv", "--target", "y")
    assert done.code == 2 and webhook.VARIABLE in done.err and hook.secret not in done.err
