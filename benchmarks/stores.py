"""Peak memory and seconds to stream a table in batches from a file, S3 and Delta, and to upload it.

    python benchmarks/stores.py [ROWS]

S3 is moto's server on 127.0.0.1, so the seconds say nothing of a real network.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MAKE = """
import numpy as np, pyarrow as pa, pyarrow.parquet as pq, pyarrow.csv as csv, deltalake, s3fs
values = np.random.default_rng(0).normal(size=(10, {rows}))
table = pa.table({{f"x{{at}}": column for at, column in enumerate(values)}})
pq.write_table(table, "t.parquet")
csv.write_csv(table[: len(table) // 4], "quarter.csv")
deltalake.write_deltalake("delta", table)
store = s3fs.S3FileSystem()
store.mkdir("lake")
for name in ("t.parquet", "quarter.csv", "delta"):
    store.put(name, f"lake/{{name}}", recursive=True)
"""
READ = """
from outfold.data.reading import read_batches
assert sum(map(len, read_batches("{source}"))) == {rows}
"""
UPLOAD = """
from outfold.core.ownership.objects import upload
from outfold.core.stores import place_of
upload("t.parquet", copy := place_of("s3://lake/copy.parquet"))
assert copy.info()["size"] == place_of("t.parquet").stat().st_size
"""


def measure(name, code):
    began, child = time.perf_counter(), subprocess.Popen([sys.executable, "-c", code])
    _, status, used = os.wait4(child.pid, 0)
    assert not status
    seconds, cpu = time.perf_counter() - began, used.ru_utime + used.ru_stime
    print(
        f"{name:<24} {used.ru_maxrss / 1024:6.0f} MiB {seconds:6.1f} s {cpu:6.1f} CPU s", flush=True
    )


def main(rows):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="none",
        AWS_SECRET_ACCESS_KEY="none",
        AWS_DEFAULT_REGION="us-east-1",
    )
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while True:
            assert server.poll() is None
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.2)
        subprocess.run([sys.executable, "-c", MAKE.format(rows=rows)], check=True)
        print({file.name: f"{file.stat().st_size >> 20} MiB" for file in Path().glob("*.*")})
        for name, count in {"quarter.csv": rows // 4, "t.parquet": rows, "delta": rows}.items():
            for source in (name, f"s3://lake/{name}"):
                measure(source, READ.format(source=source, rows=count))
        measure("upload t.parquet", UPLOAD)
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(int(sys.argv[1]) if sys.argv[1:] else 5_000_000)
