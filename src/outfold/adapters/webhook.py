"""Telling someone that a run failed. The URL is a secret, so no message here repeats it."""

import base64
import html
import json
import os
import socket
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit

from outfold.adapters.failures import plain_errors
from outfold.core.credentials import without_secrets
from outfold.core.errors import InputError, OutfoldError, with_notes
from outfold.core.gates import GateError

VARIABLE = "OUTFOLD_WEBHOOK_URL"

# Seconds before each attempt, and for each. They delay the exit of a failed run.
_WAITS = (0, 1, 3)
_TIMEOUT = 10
# It must fit in one chat message.
_LONGEST_MESSAGE = 1500


@contextmanager
def reporting_failure(flow: str, **details: Any) -> Iterator[None]:
    """Call the webhook, if there is one, when the block fails, and raise a plain error."""
    check_webhook()
    try:
        with plain_errors():
            yield
    except GateError as error:
        summary = error.result.summary if error.result else {}
        gates = summary.get("failed_gates", [])
        reasons = [
            each["message"]
            for each in summary.get("findings", ())
            if each["code"] in gates and each["status"] in ("warned", "failed")
        ]
        details |= {key: summary.get(key) for key in ("experiment", "run_id", "prefect_run_id")}
        message = " ".join([str(error), *reasons])
        notify("gate_failed", flow, message, exit_code=3, failed_gates=gates, **details)
        raise
    except Exception as error:
        kind = "" if isinstance(error, OutfoldError) else f"{type(error).__name__}: "
        message = with_notes(f"{kind}{error}", error)
        notify("failed", flow, message, exit_code=getattr(error, "exit_code", 1), **details)
        raise


def check_webhook() -> None:
    """A mistyped URL should show now, not on the night when it is needed."""
    if url := os.environ.get(VARIABLE, "").strip():
        _request(url, b"")


def notify(event: str, flow: str, message: str, **details: Any) -> None:
    """A webhook that cannot be reached is a warning. It never hides the failure itself."""
    if not (url := os.environ.get(VARIABLE, "").strip()):
        return
    message = without_secrets(message.replace(url, "***"))[:_LONGEST_MESSAGE]
    # Chat services show `text`, and would take <...> in it for a link or a mention.
    text = html.escape(f"outfold {details.get('deployment') or flow}: {message}", quote=False)
    news = {"text": text, "event": event, "flow": flow, "message": message, **details}
    news |= {"host": socket.gethostname(), "time": datetime.now(UTC).isoformat(timespec="seconds")}
    if trouble := _post(_request(url, json.dumps(news).encode())):
        print(f"outfold: The webhook in {VARIABLE} was not told: {trouble}.", file=sys.stderr)


def _request(url: str, body: bytes) -> urllib.request.Request:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isascii() or any(map(str.isspace, url)):
        raise InputError(f"{VARIABLE} must be an http:// or https:// URL. Correct it, or unset it.")
    headers = {"Content-Type": "application/json", "User-Agent": "outfold"}
    login, _, host = parts.netloc.rpartition("@")
    if login:
        headers["Authorization"] = f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
    return urllib.request.Request(parts._replace(netloc=host).geturl(), body, headers)


def _post(request: urllib.request.Request) -> str | None:
    """What went wrong, if anything. urllib, unlike its rivals, writes no URL to any log."""
    for wait in _WAITS:
        time.sleep(wait)
        try:
            with urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT):
                return None
        except HTTPError as error:
            trouble = f"it answered {error.code}"
            if error.code < 500 and error.code != 429:
                break
        except (OSError, HTTPException, ValueError) as error:
            trouble = f"it could not be reached ({type(getattr(error, 'reason', error)).__name__})"
    return trouble


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would be followed without the message, and so pass for a success."""

    def redirect_request(self, *_: Any) -> None:
        return None
