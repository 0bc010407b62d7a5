"""The parser that each command fills with its arguments. A mistake is an `InputError`."""

import argparse
from typing import Any, NoReturn

from outfold.core.errors import InputError, suggestion


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, purpose: str, words: list[str]) -> None:
        super().__init__(
            f"outfold {command}",
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
        )
        self.command, self._words = command, words

    def parse(self) -> dict[str, Any]:
        """Only the arguments that were given, by name."""
        arguments, unknown = self.parse_known_args(self._words)
        if flags := [word.partition("=")[0] for word in unknown if word.startswith("--")]:
            hint = suggestion(flags[0], self._option_string_actions)
            raise InputError(f"{self.command} has no option {flags[0]}. {hint}")
        if unknown:
            self.error(f"{self.command} did not expect {unknown[0]!r}")
        return vars(arguments)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")
