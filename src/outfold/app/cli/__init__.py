"""The command line. Each command's module is imported only when it is asked for."""

import argparse
import gc
import logging
import signal
import sys
import traceback
from importlib import import_module
from typing import Any, NoReturn

import outfold
from outfold.adapters.runtime.environment import settle_environment
from outfold.adapters.runtime.terminal import printable
from outfold.core.credentials import without_secrets
from outfold.core.errors import InputError, OutfoldError, suggestion, with_notes
from outfold.core.settings.flows import FLOWS

# Besides the flows. Each is a module here, with `add_arguments(parser)` and `execute(arguments)`.
COMMANDS = {
    "predict": "write a prediction for each row",
    "check": "profile a table, or hold it to a model's contract",
    "init": "write a short config to start from",
    "run": "run the flow that a config describes",
    "serve": "run configs on their schedules",
    "deploy": "send configs to a work pool on your Prefect server",
    "promote": "make a registered version the champion",
    "rollback": "bring back the champion before this one",
    "ui": "open MLflow and Prefect on the workspace",
    "sync": "log the runs that finished while MLflow was down",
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
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _cancel)
    try:
        return execute(sys.argv[1:])
    except Exception:
        print(without_secrets(traceback.format_exc()), end="", file=sys.stderr)
        return 1
    finally:
        gc.freeze()
        if servers := sys.modules.get("outfold.adapters.runtime.prefect_server"):
            servers.wind_down()


def _cancel(number: int, _frame: object) -> NoReturn:
    raise KeyboardInterrupt(f"Cancelled by {signal.Signals(number).name}.")


def execute(words: list[str]) -> int:
    try:
        return _dispatch(words)
    except KeyboardInterrupt as stop:
        print("outfold:", with_notes(str(stop) or "Cancelled.", stop), file=sys.stderr)
        return 128 + next((s for s in signal.Signals if s.name in str(stop)), signal.SIGINT)
    except Exception as error:
        from outfold.adapters.runtime.faults import explained

        if not isinstance(plain := explained(error), OutfoldError):
            raise
        print(f"outfold: {printable(with_notes(str(plain), plain))}", file=sys.stderr)
        return plain.exit_code


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def _dispatch(words: list[str]) -> int:
    helps = {name: entry.help for name, entry in FLOWS.items()} | COMMANDS
    name = words[0] if words else "--help"
    if name == "--version":
        print("outfold", outfold.__version__)
        return 0
    if name in ("-h", "--help"):
        commands = "\n".join(f"  {command:<10} {text}" for command, text in helps.items())
        print("usage: outfold COMMAND [--help]", outfold.__doc__, commands, _EPILOG, sep="\n\n")
        return 0 if words else InputError.exit_code
    if name not in helps:
        raise InputError(f"There is no command {name!r}. {suggestion(name, helps)}")

    command: Any = import_module(f"outfold.app.cli.{name if name in COMMANDS else 'flow'}")
    if name not in COMMANDS:
        command = command.FlowCommand(name)
    parser = _Parser(
        f"outfold {name}",
        description=f"{helps[name][0].upper()}{helps[name][1:]}.",
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    command.add_arguments(parser)
    arguments, unknown = parser.parse_known_args(words[1:])
    if flags := [word.partition("=")[0] for word in unknown if word.startswith("--")]:
        known = parser._option_string_actions
        raise InputError(f"{name} has no option {flags[0]}. {suggestion(flags[0], known)}")
    if unknown:
        parser.error(f"{name} did not expect {unknown[0]!r}")
    return command.execute(vars(arguments))
