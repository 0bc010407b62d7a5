"""The command line. Each command's module is imported only when it is asked for."""

import gc
import logging
import signal
import sys
import traceback
from pkgutil import resolve_name
from typing import NoReturn

import outfold
from outfold.adapters.terminal import printable
from outfold.app.cli.parser import Parser
from outfold.core.credentials import without_secrets
from outfold.core.errors import InputError, OutfoldError, suggestion, with_notes
from outfold.core.process import settle_environment
from outfold.core.settings.flows import FLOWS

# Each command's function, as module:name here, and its purpose. The function takes a `Parser`.
COMMANDS = {name: ("flows:run", entry.help) for name, entry in FLOWS.items()} | {
    "predict": ("predict:predict", "write a prediction for each row"),
    "check": ("predict:check", "profile a table, or hold it to a model's contract"),
    "init": ("init:init", "write a short config to start from"),
    "run": ("flows:run", "run the flow that a config describes"),
    "serve": ("serve:serve", "run configs on their schedules"),
    "deploy": ("serve:deploy", "send configs to a work pool on your Prefect server"),
    "promote": ("tracking:promote", "make a registered version the champion"),
    "rollback": ("tracking:rollback", "bring back the champion before this one"),
    "ui": ("ui:ui", "open MLflow and Prefect on the workspace"),
    "clean": ("clean:clean", "free caches and old runs in the workspace"),
    "sync": ("tracking:sync", "log the runs that finished while MLflow was down"),
}

_EPILOG = """\
Start with: outfold train data.csv --target COLUMN
Exit codes: 0 done, 1 a fault of the program or its services, 2 bad input, 3 a gate failed."""


def main() -> int:
    settle_environment()
    # Libraries allocate millions of lasting objects. By default Python keeps rescanning them,
    # and does so once more on its way out.
    gc.set_threshold(100_000)
    # Else Prefect prints a traceback for each log line that its server cannot store.
    logging.raiseExceptions = False
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # By default these end the process on the spot, and would leave a draft behind.
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _cancel)
    try:
        return execute(sys.argv[1:])
    except Exception:
        print(without_secrets(traceback.format_exc()), end="", file=sys.stderr)
        return 1
    finally:
        gc.freeze()
        if servers := sys.modules.get("outfold.adapters.prefect.server"):
            servers.wind_down()


def _cancel(number: int, _frame: object) -> NoReturn:
    raise KeyboardInterrupt(f"Cancelled by {signal.Signals(number).name}.")


def execute(words: list[str]) -> int:
    name = words[0] if words else "--help"
    if name == "--version":
        print("outfold", outfold.__version__)
        return 0
    if name in ("-h", "--help"):
        commands = "\n".join(f"  {command:<10} {text}" for command, (_, text) in COMMANDS.items())
        print("usage: outfold COMMAND [--help]", outfold.__doc__, commands, _EPILOG, sep="\n\n")
        return 0 if words else InputError.exit_code
    try:
        if name not in COMMANDS:
            raise InputError(f"There is no command {name!r}. {suggestion(name, COMMANDS)}")
        function, purpose = COMMANDS[name]
        resolve_name(f"{__name__}.{function}")(Parser(name, purpose, words[1:]))
        return 0
    except KeyboardInterrupt as stop:
        print("outfold:", with_notes(str(stop) or "Cancelled.", stop), file=sys.stderr)
        return 128 + next((s for s in signal.Signals if s.name in str(stop)), signal.SIGINT)
    except Exception as error:
        from outfold.adapters.failures import explained

        if not isinstance(plain := explained(error), OutfoldError):
            raise
        print(f"outfold: {printable(with_notes(str(plain), plain))}", file=sys.stderr)
        return plain.exit_code
