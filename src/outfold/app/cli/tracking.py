"""`outfold promote`, `rollback` and `sync`, which act on MLflow alone."""

from outfold.adapters.terminal import printable
from outfold.app.cli.parser import Parser


def promote(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="a registered model")
    parser.add_argument("version", metavar="VERSION", type=int, help="one of its versions")
    arguments = parser.parse()

    from outfold.adapters.tracking import manual_promotion

    champion = f"Version {manual_promotion.promote(**arguments)} of {arguments['name']!r}"
    print(printable(f"{champion} is the champion. `outfold rollback` undoes it."))


def rollback(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="a registered model")
    parser.add_argument(
        "--to", type=int, metavar="VERSION", help="(default: the one that the champion replaced)"
    )
    arguments = parser.parse()

    from outfold.adapters.tracking import manual_promotion

    version = manual_promotion.rollback(arguments["name"], arguments.get("to"))
    print(printable(f"Version {version} of {arguments['name']!r} is the champion."))


def sync(parser: Parser) -> None:
    parser.parse()

    from outfold.adapters.tracking.run_logging import log_waiting_runs
    from outfold.adapters.tracking.store import shown_uri

    logged = log_waiting_runs()
    for record in logged:
        model = f", with the model {record.model_uri}" if record.model_uri else ""
        if record.version:
            model += f" as version {record.version} of {record.register!r}"
        run = f"run {record.run_id} at {shown_uri()}"
        print(printable(f"Logged {record.experiment!r} as {run}{model}"))
    if not logged:
        print("No run is waiting to be logged.")
