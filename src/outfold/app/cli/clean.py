"""`outfold clean`"""

import json

from outfold.adapters.terminal import printable
from outfold.app.cli.flags import add_flags, add_json_flag
from outfold.app.cli.parser import Parser
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.retention import CleanSettings


def clean(parser: Parser) -> None:
    add_flags(parser, CleanSettings)
    add_json_flag(parser)
    arguments = parser.parse()
    as_json = arguments.pop("json", False)
    settings = parse_settings(CleanSettings, arguments)

    from outfold.adapters.cleaning import clean as cleaning
    from outfold.adapters.retention import Retention

    outcome = cleaning.clean(Retention(settings, settings.dry_run))
    print(json.dumps(outcome.summary, indent=2) if as_json else printable(str(outcome)))
