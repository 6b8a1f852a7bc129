"""As much of a Trino coordinator as a gateway and a client can tell apart."""

import threading
import uuid
from dataclasses import dataclass
from typing import Any

from harness.web import Front, Request, Response, answer

PAGES = 5
COLUMNS = [
    {"name": name, "type": kind, "typeSignature": {"rawType": kind, "arguments": []}}
    for name, kind in (("cluster", "varchar"), ("user", "varchar"), ("page", "bigint"))
]


@dataclass
class Query:
    id: str
    request: Request
    state: str = "RUNNING"

    @property
    def user(self) -> str:
        return self.request.headers["x-trino-user"]


class StandIn(Front):
    """Any query gives `PAGES` pages, each with one row: the cluster's name, the user and the page."""

    def __init__(self, name: str) -> None:
        super().__init__(self.serve)
        self.name = name
        self.queries: dict[str, Query] = {}
        self.transactions: set[str] = set()
        self.other_load = 0
        self.links_to = self.url
        self.gives_pages = threading.Event()
        self.gives_pages.set()
        self.held_requests: list[Request] = []

    def __exit__(self, *_: object) -> None:
        self.gives_pages.set()
        self.handle = lambda _: None  # Connections that are open outlive the server.
        super().__exit__()

    def serve(self, request: Request) -> Response | None:
        match request.method, *request.path.split("/")[2:]:
            case "GET", "info":
                return answer({"coordinator": True, "starting": False})
            case "GET", "queryState":
                running = sum(query.state == "RUNNING" for query in list(self.queries.values()))
                return answer([{}] * (running + self.other_load))
            case "GET", "queryState" | "query", known if known in self.queries:
                return answer({"queryId": known, "user": self.queries[known].user})
            case "POST", "statement":
                if request.headers.get("x-trino-transaction-id", "NONE") not in {"NONE", *self.transactions}:
                    return answer("no such transaction", 400)
                query = Query(uuid.uuid4().hex, request)
                self.queries[query.id] = query
                return self._page(query, 0)
            case "GET", "statement", "executing", known, "slug", number if known in self.queries:
                if not self.gives_pages.is_set():
                    self.held_requests.append(request)
                    self.gives_pages.wait()
                return self._page(self.queries[known], int(number))
            case "DELETE", "statement", "executing", "partialCancel", known, *_ if known in self.queries:
                self.queries[known].state = "PARTLY CANCELLED"
                return Response(status=204)
            case ("DELETE", "statement", "executing", known, *_) | ("DELETE", "query", known):
                self.queries[known].state = "CANCELLED"
                return Response(status=204)
        return answer("not found", 404)

    def _page(self, query: Query, number: int) -> Response:
        root = f"{self.links_to}/v1/statement/executing"
        page: dict[str, Any] = {"id": query.id, "infoUri": f"{self.links_to}/ui/query.html", "stats": {}}
        if number > 0:
            page |= {"columns": COLUMNS, "data": [[self.name, query.user, number]]}
        if number < PAGES:
            page["nextUri"] = f"{root}/{query.id}/slug/{number + 1}"
            page["partialCancelUri"] = f"{root}/partialCancel/{query.id}/0/slug/{number + 1}"
        else:
            query.state = "FINISHED"
        response = answer(page)
        if number == PAGES and query.request.body == b"START TRANSACTION":
            self.transactions.add(transaction := str(uuid.uuid4()))
            response.headers["X-Trino-Started-Transaction-Id"] = transaction
        return response
