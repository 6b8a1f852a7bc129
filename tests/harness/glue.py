"""AWS Glue, as moto has it, with the one check that moto leaves out."""

import threading
from typing import Any, Self

from moto.server import ThreadedMotoServer

from harness.minio import KEY_ID, REGION, SECRET, aws_client
from harness.web import Front, Request, Response, answer, forward

CREDENTIALS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}


class Glue(Front):
    """Refuses an update whose VersionId is not the table's, as Glue does."""

    def __init__(self) -> None:
        super().__init__(self.pass_on)
        self.updates: list[dict[str, Any]] = []
        self.settings = {"type": "glue", "region": REGION, "endpoint": self.url, "requests_per_second": 1000}
        self._lock = threading.Lock()
        self._moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)

    def __enter__(self) -> Self:
        self._moto.start()
        self._moto_url = f"http://127.0.0.1:{self._moto.get_host_and_port()[1]}"
        self.client = aws_client("glue", self._moto_url)
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._moto.stop()

    def pass_on(self, request: Request) -> Response:
        with self._lock:
            if request.headers["x-amz-target"].endswith("UpdateTable"):
                update = request.json
                self.updates.append(update)
                table = self.client.get_table(
                    DatabaseName=update["DatabaseName"], Name=update["TableInput"]["Name"]
                )
                if update.get("VersionId", table["Table"]["VersionId"]) != table["Table"]["VersionId"]:
                    return answer({"__type": "ConcurrentModificationException"}, 400)
            return forward(request, self._moto_url)
