"""A champion to start from, and a webhook's other end."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from flows.orders import Site, client, orders

import outfold


@pytest.fixture(scope="session")
def first(tmp_path_factory):
    """The run that gave a life cycle its first champion, from 400 orders."""
    site = Site(tmp_path_factory.mktemp("first"), "first")
    site.put(archive=orders(300, 0), batch=orders(100, 1))
    return outfold.run(site.config())


@pytest.fixture
def site(first, tmp_path, request):
    """A registered model of its own, whose champion is that same model."""
    from outfold.adapters.tracking.manual_promotion import promote

    site = Site(tmp_path, request.node.name.replace("[", "-").rstrip("]"))
    version = client().get_model_version("first", "1")
    client().create_registered_model(site.name)
    client().create_model_version(site.name, version.source, version.run_id)
    promote(site.name, 1)
    site.put(archive=orders(300, 0), batch=orders(100, 1))
    return site


@pytest.fixture
def hook(monkeypatch):
    """`answers` are the status codes to give before the usual 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.calls.append(body | {"path": self.path, "login": self.headers["Authorization"]})
            self.send_response(server.answers.pop(0) if server.answers else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.answers, server.secret = [], [], "T0P5ECRETPATH"
        server.url = f"http://127.0.0.1:{server.server_port}/{server.secret}"
        monkeypatch.setenv("OUTFOLD_WEBHOOK_URL", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
