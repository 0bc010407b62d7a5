"""A model in a new environment that is built from its own requirements.txt. Needs uv.

python benchmarks/standalone.py MODEL ROWS.csv [ENVIRONMENT], with the model that `make demo` writes
and data/credit_later.csv. An ENVIRONMENT folder is kept, and used again.
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd

REPEATS = 200


def median_ms(call, arguments) -> float:
    times = []
    for each in arguments:
        began = time.perf_counter()
        call(each)
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def compare(name: str, found: pd.DataFrame, expected: pd.DataFrame) -> None:
    # BLAS may round a block's last rows differently, and the command predicts in other blocks.
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=0, atol=1e-14)
    gap = (found.select_dtypes("number") - expected.select_dtypes("number")).abs().max(axis=None)
    print(f"{name}: {len(found):,} predictions are within {gap:.1g} of the command's", flush=True)


def inside(model: str, rows: str, predictions: str) -> None:
    """Runs in the new environment."""
    from importlib.util import find_spec

    import mlflow.pyfunc

    assert not any(map(find_spec, ("outfold", "prefect", "great_expectations")))
    frame, expected = pd.read_csv(rows), pd.read_parquet(predictions)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    words = f"mlflow models serve --env-manager local --host 127.0.0.1 --port {port} -m".split()
    server = subprocess.Popen([*words, model], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    link = HTTPConnection("127.0.0.1", port)

    def post(body: bytes, kind: str = "application/json") -> list[dict]:
        link.request("POST", "/invocations", body, {"Content-Type": kind})
        return json.load(link.getresponse())["predictions"]

    def request(part: pd.DataFrame) -> bytes:
        return f'{{"dataframe_records": {part.to_json(orient="records")}}}'.encode()

    try:
        served = mlflow.pyfunc.load_model(model)
        compare("load_model", served.predict(frame), expected)
        while link.sock is None:
            assert server.poll() is None, "the server has stopped"
            with suppress(ConnectionError):
                link.connect()
            time.sleep(0.2)
        compare("serve, CSV", pd.DataFrame(post(Path(rows).read_bytes(), "text/csv")), expected)
        compare("serve, JSON", pd.DataFrame(post(request(frame))), expected)
        post(Path(model, "serving_input_example.json").read_bytes())
        single = [frame[at : at + 1] for at in range(REPEATS)]
        records = frame[:REPEATS].to_dict("records")
        print(f"one row, a DataFrame: {median_ms(served.predict, single):.1f} ms at the median")
        print(f"one row, a dict: {median_ms(served.predict, records):.1f} ms")
        print(f"one row, over HTTP: {median_ms(post, list(map(request, single))):.1f} ms")
    finally:
        server.terminate()
        server.wait()


def outside(model: Path, rows: Path, environment: Path, scratch: str) -> None:
    python, predictions = environment / "bin" / "python", Path(scratch, "predictions.parquet")
    command = [sys.executable, "-m", "outfold", "predict", model, rows, "--out", predictions]
    subprocess.run(command, check=True)
    if not python.exists():
        subprocess.run(["uv", "venv", "-q", "--python", sys.executable, environment], check=True)
        install = ["uv", "pip", "install", "-q", "--python", python]
        subprocess.run([*install, "-r", model / "requirements.txt"], check=True)
        files = (file for file in environment.rglob("*") if not file.is_symlink())
        print(f"environment: {sum(file.stat().st_size for file in files) / 1e6:,.0f} MB")
    print(f"code: {next(model.glob('outfold_*.zip')).stat().st_size / 1e3:.0f} kB", flush=True)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"PATH": f"{python.parent}{os.pathsep}{os.defpath}", "DO_NOT_TRACK": "true"}
    variables |= {"MLFLOW_DISABLE_TELEMETRY": "true"}
    words = [python, Path(__file__).resolve(), "--inside", model, rows, predictions]
    subprocess.run(words, check=True, env=variables, cwd=scratch)


if __name__ == "__main__":
    if sys.argv[1] == "--inside":
        inside(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(each).resolve() for each in (*sys.argv[1:], f"{folder}/environment")]
            outside(*paths[:3], folder)
