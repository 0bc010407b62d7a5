"""Where a browser finds the two UIs, so that a run in each can link to its run in the other.

The ports of `outfold ui` are not known while a run is logged. So between its two servers a link
is a path, which the server that shows it redirects to wherever the other one is by then.
"""

import re
from typing import Any, Literal, cast
from urllib.parse import urlsplit

from outfold.adapters import workspace
from outfold.core import ownership

Library = Literal["mlflow", "prefect"]
USUAL_PORTS: dict[Library, int] = {"mlflow": 5000, "prefect": 4200}
_NOTE = "ui.url"
_REDIRECTED = re.compile(r"/to/(mlflow|prefect)(/[\w/-]*)", re.ASCII)


def note_ui(library: Library, url: str) -> None:
    ownership.write_text(workspace.folder(library) / _NOTE, url)


def workspace_ui(library: Library) -> str:
    """Where `outfold ui` last served it, or else will."""
    try:
        return (workspace.home() / library / _NOTE).read_text(encoding="utf-8")
    except FileNotFoundError:
        return f"http://127.0.0.1:{USUAL_PORTS[library]}"


def without_login(url: str) -> str:
    """A server's address without the user, password or token that it was given with."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


def redirected(library: Library, page: str) -> str:
    """A link to this page that the other server of `outfold ui` can follow."""
    return f"/to/{library}{page}"


def redirecting(app: Any) -> Any:
    """The ASGI app, which now also follows such links."""

    async def serve(scope: dict[str, Any], receive: Any, send: Any) -> None:
        link = _REDIRECTED.fullmatch(scope["path"]) if scope["type"] == "http" else None
        if link is None:
            await app(scope, receive, send)
            return
        # The browser carries a fragment over by itself.
        place = (workspace_ui(cast(Library, link[1])) + link[2]).encode()
        await send(
            {"type": "http.response.start", "status": 307, "headers": [(b"location", place)]}
        )
        await send({"type": "http.response.body"})

    return serve
