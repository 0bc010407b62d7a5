"""MLflow's UI on 127.0.0.1, in one process. `mlflow server` would start half a dozen."""

import sys

from outfold.runtime import workspace
from outfold.runtime.children import ChildServer, Serving


class MlflowServer(ChildServer):
    def __init__(self, port: int = 0) -> None:
        from outfold.tracking.store import tracking_uri

        # isort: split
        from mlflow.server import constants

        environment = {
            constants.BACKEND_STORE_URI_ENV_VAR: tracking_uri(),
            constants.ARTIFACT_ROOT_ENV_VAR: workspace.folder("artifacts").as_uri(),
        }
        log = workspace.folder("mlflow") / "server.log"
        super().__init__("outfold.tracking.server", [str(port)], log, environment)


if __name__ == "__main__":
    serving = Serving(int(sys.argv[1]))

    from mlflow.server.fastapi_app import app

    serving.serve(app, serving.origin)
