"""MinIO on loopback, with a key of its own for server-side encryption."""

import base64
import secrets
from pathlib import Path
from typing import Any, Self

import boto3

from harness.paths import installed
from harness.process import Process, free_port
from harness.web import answers

KEY_ID = "calve-tests"
SECRET = "a-secret-for-the-store"
KMS_KEY = "lake-key"
REGION = "us-east-1"


def s3_settings(endpoint: str) -> dict[str, Any]:
    """For Calve's `storage`."""
    return {
        "s3": {"endpoint": endpoint, "region": REGION, "access_key_id": KEY_ID, "secret_access_key": SECRET}
    }


def file_io_settings(endpoint: str) -> dict[str, str]:
    """For PyIceberg, and for a catalog to hand out."""
    keys = {"s3.access-key-id": KEY_ID, "s3.secret-access-key": SECRET}
    return {"s3.endpoint": endpoint, "s3.region": REGION, **keys}


def aws_client(service: Any, endpoint: str) -> Any:
    keys: dict[str, Any] = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET}
    return boto3.session.Session(region_name=REGION, **keys).client(service, endpoint_url=endpoint)


class Minio:
    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.s3 = aws_client("s3", self.url)
        settings = {
            **dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off"),
            "MINIO_ROOT_USER": KEY_ID,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{base64.b64encode(secrets.token_bytes(32)).decode()}",
            "MINIO_API_ODIRECT": "off",
            "MINIO_CI_CD": "on",  # Less memory.
            "HOME": str(folder),
        }
        folder.mkdir(parents=True, exist_ok=True)
        command = [str(installed("CALVE_MINIO") / "bin/minio"), "server", str(folder / "data"), "--quiet"]
        self.process = Process(
            [*command, f"--address=127.0.0.1:{self.port}"], folder / "minio", environment=settings
        )

    def __enter__(self) -> Self:
        self.process.wait_until("MinIO answers", lambda: answers(f"{self.url}/minio/health/cluster"))
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()

    def make_bucket(self) -> str:
        name = f"lake-{secrets.token_hex(4)}"
        self.s3.create_bucket(Bucket=name)
        return name

    def keys(self, bucket: str) -> list[str]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def read(self, location: str, bytes_max: int = 1 << 40) -> bytes:
        bucket, key = location.split("/", 3)[2:]
        return bytes(
            self.s3.get_object(Bucket=bucket, Key=key, Range=f"bytes=0-{bytes_max - 1}")["Body"].read()
        )
