"""S3, as moto's server on 127.0.0.1 gives it. Nothing here can reach a cloud or its metadata."""

import logging
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

KEY_ID, SECRET = "AKIAOUTFOLDTESTKEYID", "outfold-test-secret-that-no-log-may-show"


@dataclass(frozen=True)
class Bucket:
    name: str
    client: Any

    def __truediv__(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content):
        """Bytes, a file or a folder."""
        if isinstance(content, Path) and content.is_dir():
            for entry in content.iterdir():
                self.put(f"{key}/{entry.name}", entry)
        else:
            body = content.read_bytes() if isinstance(content, Path) else content
            self.client.put_object(Bucket=self.name, Key=key, Body=body)
        return self / key

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self):
        listed = self.client.list_objects_v2(Bucket=self.name)
        return [each["Key"] for each in listed.get("Contents", ())]

    def contents(self):
        return {key: self.get(key) for key in self.keys()}


@pytest.fixture(scope="session")
def s3_server():
    import boto3
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            patch.setenv(name, value)
        yield boto3.Session().client("s3")
    server.stop()


@pytest.fixture
def bucket(s3_server):
    s3_server.create_bucket(Bucket=(name := f"bucket-{uuid.uuid4().hex[:8]}"))
    return Bucket(name, s3_server)
