"""`outfold ui`"""

import signal
import sys
import time
import webbrowser
from contextlib import ExitStack, suppress
from typing import Any

from outfold.app.cli.parser import Parser
from outfold.core.credentials import without_secrets
from outfold.core.errors import OutfoldError


def ui(parser: Parser) -> None:
    parser.add_argument(
        "--port", type=int, metavar="N", help="MLflow's (default: 5000, or any free)"
    )
    parser.add_argument(
        "--prefect-port", type=int, metavar="N", help="(default: 4200, or any free)"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the addresses")
    arguments = parser.parse()

    from outfold.adapters import links
    from outfold.adapters.child_server import free_port
    from outfold.adapters.prefect import server as prefect_server

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    port = free_port(arguments.get("port"), links.USUAL_PORTS["mlflow"])
    prefect_port = free_port(arguments.get("prefect_port"), links.USUAL_PORTS["prefect"])
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        children: list[Any] = []
        if not (prefect_url := prefect_server.configured_url() or prefect_server.shared_url()):
            children.append(prefect := prefect_server.PrefectServer(prefect_port, full=True))
            stack.callback(prefect.stop)

        from outfold.adapters.tracking import store
        from outfold.adapters.tracking.experiments import latest_page
        from outfold.adapters.tracking.internals import START_PAGE
        from outfold.adapters.tracking.server import MlflowServer

        mlflow_url = f"{store.tracking_uri().rstrip('/')}/"
        if not mlflow_url.startswith("http"):
            children.append(mlflow := MlflowServer(port))
            stack.callback(mlflow.stop)
            mlflow_url = mlflow.url + START_PAGE
            links.note_ui("mlflow", mlflow.url)
        with suppress(store.TrackingError):  # the browser may have a login that we lack
            mlflow_url += latest_page()
        if not prefect_url:
            prefect_url = prefect.url
            stack.enter_context(prefect_server.shared(prefect))
        if prefect_server.serves_workspace(prefect_url):
            links.note_ui("prefect", prefect_url.removesuffix("/api"))
        print(f"MLflow:  {without_secrets(mlflow_url)}")
        print(f"Prefect: {without_secrets(prefect_url.removesuffix('/api'))}", flush=True)
        if sys.stdout.isatty() and not arguments.get("no_browser"):
            webbrowser.open(mlflow_url)
        if children:
            print("Press Ctrl-C to stop.", flush=True)
        while children:
            if dead := [child for child in children if not child.alive]:
                raise OutfoldError(f"A server stopped by itself. See {dead[0].log}.")
            time.sleep(0.5)
