"""MLflow's UI on 127.0.0.1, in one process. `mlflow server` would start half a dozen."""

import sys

from outfold.adapters import workspace
from outfold.adapters.child_server import ChildServer, ServerProcess
from outfold.adapters.tracking.internals import server_app, server_environment


class MlflowServer(ChildServer):
    def __init__(self, port: int = 0) -> None:
        from outfold.adapters.tracking.store import tracking_uri

        environment = server_environment(tracking_uri(), workspace.folder("artifacts").as_uri())
        environment["OUTFOLD_HOME"] = str(workspace.home())
        log = workspace.folder("mlflow") / "server.log"
        super().__init__("outfold.adapters.tracking.server", [str(port)], log, environment)


if __name__ == "__main__":
    serving = ServerProcess(int(sys.argv[1]))
    serving.serve(server_app(), serving.origin)
