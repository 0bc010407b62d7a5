"""A Prefect server that cannot record a run is named before any work starts."""

import socket

import pytest
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

from outfold.adapters.prefect.server import PrefectServer, check_configured


@pytest.fixture(scope="module")
def with_login(served):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_SERVER_API_AUTH_STRING", "analyst:right")
        server = PrefectServer()
    yield server.url
    server.stop()


@pytest.fixture
def refusal(cli, credit):
    def message(settings):
        with temporary_settings(settings):
            outcome = cli("rules", credit)
        assert outcome.code == 1 and outcome.err.count("\n") == 1
        return outcome.err

    return message


@pytest.mark.parametrize("login", [None, "analyst:mistaken"])
def test_a_missing_or_wrong_login(with_login, refusal, login):
    said = refusal({PREFECT_API_URL: with_login, PREFECT_API_AUTH_STRING: login})
    assert "PREFECT_API_AUTH_STRING" in said and "mistaken" not in said


def test_the_right_login_is_accepted(with_login):
    with temporary_settings(
        {PREFECT_API_URL: with_login, PREFECT_API_AUTH_STRING: "analyst:right"}
    ):
        assert check_configured() is None


def test_an_address_without_api(served, refusal):
    assert "ends in /api" in refusal({PREFECT_API_URL: served.removesuffix("/api")})


def test_a_dead_server(refusal):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/api"
        assert "does not answer (ConnectError). Start it" in refusal({PREFECT_API_URL: url})
