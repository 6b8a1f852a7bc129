"""`calve gateway` with Trino's Python client, before stand-ins. The interop tests have real servers."""

import os
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from trino.auth import BasicAuthentication, JWTAuthentication
from trino.exceptions import HttpError, TrinoQueryError, TrinoUserError
from trino.transaction import IsolationLevel

from harness.certificates import Authority
from harness.gateway import Gateways, connect, execute, rows
from harness.issuer import AUDIENCE, Issuer
from harness.trino_stand_in import PAGES, StandIn
from harness.waiting import wait_until
from harness.web import answer, call


@pytest.fixture
def a():
    with StandIn("a") as cluster:
        yield cluster


@pytest.fixture
def b():
    with StandIn("b") as cluster:
        yield cluster


@pytest.fixture
def gateways(tmp_path, a, b):
    """The first query goes to `a`."""
    with Gateways(tmp_path, {"a": a.url, "b": b.url}) as all_of_them:
        all_of_them.section |= {"check_interval": "100ms", "lost_after": "200ms"}
        all_of_them.add_key("ana")
        yield all_of_them
    for process in all_of_them.processes:
        print(process.describe())


def where(connection):
    return rows(connection, "select 1")[0][0]


def whole_result(cluster, user="ana"):
    return [[cluster, user, page + 1] for page in range(PAGES)]


def test_a_query_is_paged_and_logged(gateways):
    gateway = gateways.start()
    sql = 'select 1 -- \n2026-01-05T00:00:00.000Z info    query {"event":"forged"}'
    cursor = execute(gateway.connect("ana", source="report"), sql)
    assert cursor.fetchall() == whole_result("a")
    assert gateway.call("ana", "GET", cursor.info_uri).json["queryId"] == cursor.query_id

    started, finished = gateway.query_log()
    query = {"id": cursor.query_id, "cluster": "a", "user": "ana"}
    assert started == {"event": "started", **query, "client": "the key ana", "source": "report", "sql": sql}
    assert finished == {"event": "finished", **query, "elapsed_ms": finished["elapsed_ms"]}
    gateway.process.terminate()


def test_rules_route_by_user_group_and_header(gateways):
    for name in ("bo", "cy"):
        gateways.add_key(name)
    gateways.section["clusters"]["b"]["pools"] = "etl"
    gateways.section["groups"] = {"loaders": ["cy"]}
    conditions = {"user": "bo"}, {"group": "loaders"}, {"header": {"X-Trino-Client-Tags": "big"}}
    gateways.section["rules"] = [{**condition, "to": "etl"} for condition in conditions]
    gateway = gateways.start()
    assert [where(gateway.connect(name)) for name in ("ana", "ana", "bo", "cy")] == ["a", "a", "b", "b"]
    assert where(gateway.connect("ana", client_tags=["nightly", "big"])) == "b"


def test_load_that_others_put_on_a_cluster_counts(gateways, a):
    a.other_load = 10
    connection = gateways.start().connect("ana")
    assert {where(connection) for _ in range(4)} == {"b"}


def test_a_query_and_its_transaction_outlive_the_gateway(gateways):
    gateways.keep_one_port()
    first = gateways.start()
    connection = first.connect("ana", isolation_level=IsolationLevel.READ_COMMITTED)
    cursor = execute(connection, "select 1")
    first.process.kill()
    gateways.start()
    assert cursor.fetchall() == whole_result("a")
    assert {where(connection) for _ in range(3)} == {"a"}
    connection.commit()


def test_any_replica_pages_and_cancels(gateways, a):
    one, other = gateways.start(), gateways.start()
    page = one.call("ana", "POST", "/v1/statement", b"select 1").json
    page = other.call("ana", "GET", page["nextUri"]).json
    assert page["data"] == [["a", "ana", 1]]
    assert page["nextUri"].startswith(other.url)
    assert one.call("ana", "DELETE", page["partialCancelUri"]).status == 204
    assert a.queries[page["id"]].state == "PARTLY CANCELLED"
    assert one.call("ana", "DELETE", page["nextUri"]).status == 204
    assert a.queries[page["id"]].state == "CANCELLED"
    assert [entry["event"] for entry in one.query_log()] == ["started", "cancelled"]


def test_one_user_cannot_reach_anothers_query_or_transaction(gateways, a, b):
    gateways.add_key("bo")
    gateway = gateways.start()
    transaction = gateway.connect("ana").start_transaction().id
    page = gateway.call("ana", "POST", "/v1/statement", b"select 1", x_trino_transaction_id=transaction).json
    for method in ("GET", "DELETE"):
        for link in ("nextUri", "partialCancelUri", "infoUri"):
            assert gateway.call("bo", method, page[link]).status == 404
            assert gateway.call("bo", method, page[link], x_trino_user="ana").status in (403, 404)
            assert call(method, page[link]).status == 401
        assert gateway.call("bo", method, f"/v1/statement/executing/{page['id']}/slug/1").status == 404
    for path in ("/v1/query", "/v1/queryState", "/v1/query/..%2FqueryState"):
        assert gateway.call("bo", "GET", path).status == 404
    for known in (transaction, *a.transactions):
        refused = gateway.call("bo", "POST", "/v1/statement", b"commit", x_trino_transaction_id=known).json
        assert refused["error"]["errorName"] == "UNKNOWN_TRANSACTION"
    assert (len(a.queries), len(b.queries), a.queries[page["id"]].state) == (2, 0, "RUNNING")

    assert gateway.call("ana", "DELETE", f"/v1/query/{page['id']}").status == 204
    assert a.queries[page["id"]].state == "CANCELLED"


def test_the_key_decides_the_user_and_the_clusters(gateways):
    gateways.add_key("dashboards")
    gateways.add_key("reader", "read:shop.*")
    gateways.add_key("outsider", "read:other.*")
    gateways.section["impersonators"] = {"dashboards": "*"}
    gateways.section["clusters"]["b"]["requires"] = "read:shop.*"
    gateway = gateways.start()

    assert rows(gateway.connect("dashboards", user="zoe"), "select 1") == whole_result("a", "zoe")
    assert {where(gateway.connect("reader")) for _ in range(3)} == {"b"}
    with pytest.raises(TrinoUserError, match="the key ana may not act as 'zoe'"):
        where(gateway.connect("ana", user="zoe"))
    with pytest.raises(TrinoUserError, match=r"the key outsider lacks read:shop\.\*"):
        where(gateway.connect("outsider"))
    for auth in (None, BasicAuthentication("ana", "wrong")):
        with pytest.raises(HttpError, match="401"):
            where(gateway.connect("ana", auth=auth))
    assert [entry["user"] for entry in gateway.query_log() if entry["event"] == "refused"] == [
        "zoe",
        "outsider",
    ]


def test_an_issuers_token_gives_the_user_and_groups_over_tls(gateways, tmp_path):
    authority = Authority(tmp_path / "authority")
    identity = authority.issue("gateway")
    gateways.section["tls"] = {"certificate_file": str(identity.certificate), "key_file": str(identity.key)}
    gateways.section["clusters"]["b"]["pools"] = "etl"
    gateways.section["rules"] = [{"group": "loaders", "to": "etl"}]
    with Issuer() as issuer:
        oidc = {
            "issuer": issuer.url,
            "audience": AUDIENCE,
            "claim": "groups",
            "grants": {"loaders": "admin:*"},
        }
        gateways.other_sections["access"] = {"oidc": oidc}
        gateway = gateways.start()
        auth = JWTAuthentication(issuer.token(sub="zoe@example.com", groups=["loaders"]))
        connection = connect(gateway.url, auth=auth)
        # The client's own context wants more extensions than the harness's certificates have.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(authority.certificate)
        connection._http_session.get_adapter(gateway.url).init_poolmanager(1, 1, ssl_context=context)
        assert rows(connection, "select 1") == whole_result("b", "zoe@example.com")


def test_a_cluster_gets_the_session_as_it_was_sent_and_only_the_gateways_credentials(gateways, a):
    gateways.section["clusters"]["a"]["token"] = "for-a"
    gateway = gateways.start()
    prepared = "s=select+1+%2B+2%2C+%27%25%0A%27"
    sent = {"x_trino_prepared_statement": prepared, "x_trino_original_user": "root", "cookie": "c=1"}
    page = gateway.call("ana", "POST", "/v1/statement", "select 'é'".encode(), **sent).json
    request = a.queries[page["id"]].request
    assert request.body.decode() == "select 'é'"
    assert request.headers["x-trino-prepared-statement"] == prepared
    assert request.headers["authorization"] == "Bearer for-a"
    assert not {"cookie", "x-trino-original-user"} & request.headers.keys()

    # The stand-in's server sends names that differ in case as two lines, and so does the gateway.
    changes = {"X-Trino-Set-Session": "a=1", "x-trino-set-session": "b=2", "set-cookie": "c=2"}
    last_page = answer({"id": page["id"]})
    last_page.headers |= changes
    a.handle = lambda request: last_page if "/statement/" in request.path else a.serve(request)
    auth = "ana", gateways.secrets["ana"]
    headers = gateway.connect("ana")._http_session.get(page["nextUri"], auth=auth).headers
    assert sorted(headers["x-trino-set-session"].split(", ")) == ["a=1", "b=2"]
    assert "set-cookie" not in headers


def test_neither_a_link_nor_a_redirect_leads_to_another_host(gateways, a):
    with StandIn("unlisted") as unlisted:
        seen = []
        unlisted.handle = seen.append
        a.links_to = unlisted.url
        del gateways.section["clusters"]["b"]
        connection = gateways.start().connect("ana")
        assert rows(connection, "select 1") == whole_result("a")

        redirect = answer("", 307)
        redirect.headers["location"] = f"{unlisted.url}/v1/statement"
        a.handle = lambda request: redirect if request.method == "POST" else a.serve(request)
        with pytest.raises(TrinoQueryError, match="cluster a answered HTTP 307"):
            where(connection)
        assert seen == []


def test_a_draining_cluster_finishes_what_it_has(gateways):
    one, other = gateways.start(), gateways.start()
    connection = one.connect("ana", isolation_level=IsolationLevel.READ_COMMITTED)
    cursor = execute(connection, "select 1")
    drain = gateways.spawn("gateway", "drain", "a", "--wait")
    for gateway in (one, other):
        gateway.wait_for("cluster a is draining")
    for gateway in (one, other, gateways.start()):
        assert {where(gateway.connect("ana")) for _ in range(3)} == {"b"}
    assert gateways.states() == {"a": "draining", "b": "up"}
    assert drain.exit_code is None

    assert cursor.fetchall() == whole_result("a")
    assert where(connection) == "a"
    assert drain.finish().stdout == "a is drained\n"
    assert gateways.call("gateway", "status").stdout.splitlines()[1].split()[:3] == ["a", "drained", "0"]

    gateways.call("gateway", "drain", "b")
    one.wait_for("cluster b is draining")
    with pytest.raises(TrinoQueryError, match="a is draining, b is draining"):
        where(one.connect("ana"))
    assert [call("GET", f"{one.url}/{path}").status for path in ("healthz", "readyz")] == [200, 503]
    gateways.call("gateway", "resume", "a")
    one.wait_for("cluster a is resumed")
    assert where(one.connect("ana")) == "a"
    assert call("GET", f"{one.url}/readyz").status == 200


def test_clusters_come_and_go_while_it_runs(gateways):
    later = gateways.section["clusters"].pop("b")
    gateway = gateways.start()
    connection = gateway.connect("ana")
    finishes, is_cut_off = execute(connection, "select 1"), execute(connection, "select 2")

    gateways.section["clusters"] = {"b": {"urll": later["url"]}}
    gateways.write()
    gateway.wait_for(r"keeps its old settings: calve.yaml:\d+: .*urll")
    assert where(connection) == "a"

    gateways.section["clusters"] = {"b": later}
    gateways.write()
    gateway.wait_for("cluster b is up")
    assert {where(connection) for _ in range(3)} == {"b"}
    assert finishes.fetchall() == whole_result("a")

    gateways.section["removal_grace"] = "0s"
    gateways.write()
    gateway.wait_for("(?s)(has read calve.yaml again.*){2}")
    with pytest.raises(TrinoQueryError, match="cluster a has been removed"):
        is_cut_off.fetchall()


def test_a_lost_cluster_fails_its_queries_and_runs_none_twice(gateways, a, b):
    gateways.section["check_interval"] = "1m"  # So it is a query that finds the cluster gone.
    gateway = gateways.start()
    connection = gateway.connect("ana")
    cursor = execute(connection, "insert into t values 1")
    b.other_load = 10
    unaware = gateways.start()
    a.__exit__()
    with pytest.raises(TrinoQueryError, match=r"cluster a was lost.*not run again") as failure:
        cursor.fetchall()
    assert (failure.value.error_name, failure.value.query_id) == ("REMOTE_HOST_GONE", cursor.query_id)
    assert not b.queries
    assert gateways.states() == {"a": "down", "b": "up"}

    # This one still holds a connection to the stand-in, which takes the query and says nothing.
    with pytest.raises(TrinoQueryError, match="was sent the query and did not answer"):
        where(unaware.connect("ana"))
    assert not b.queries
    assert where(unaware.connect("ana")) == "b"
    unaware.wait_for("cluster a is down")


def test_overload_is_refused_at_once_and_sigterm_answers_what_is_in_hand(gateways, a):
    gateways.section["max_requests"] = 4
    del gateways.section["clusters"]["b"]
    gateway = gateways.start()
    links = [gateway.call("ana", "POST", "/v1/statement", b"select 1").json["nextUri"] for _ in range(5)]
    a.gives_pages.clear()
    with ThreadPoolExecutor(4) as pool:
        try:
            held = [pool.submit(gateway.call, "ana", "GET", link) for link in links[:3]]
            wait_until("three are held", lambda: len(a.held_requests) == 3)
            refused = gateway.call("ana", "POST", "/v1/statement", b"select 1")
            assert (refused.status, refused.headers["retry-after"]) == (429, "1")
            held.append(pool.submit(gateway.call, "ana", "GET", links[3]))
            wait_until("four are held", lambda: len(a.held_requests) == 4)
            assert gateway.call("ana", "GET", links[4]).status == 503
            assert call("GET", f"{gateway.url}/healthz").status == 200
            os.kill(gateway.process.pid, signal.SIGTERM)
            gateway.wait_for("is stopping")
        finally:
            a.gives_pages.set()
        assert [each.result().json["data"] for each in held] == [[["a", "ana", 1]]] * 4
    gateway.process.finish()


def test_bad_requests_are_refused(gateways, a):
    gateways.section["public_url"] = "https://trino.example.com/"
    gateway = gateways.start()
    for body, error in ((b" ", "GENERIC_USER_ERROR"), (b"x" * (4 << 20 | 1), "QUERY_TEXT_TOO_LARGE")):
        assert gateway.call("ana", "POST", "/v1/statement", body).json["error"]["errorName"] == error
    assert gateway.call("ana", "PUT", "/v1/statement").status == 405
    assert gateway.call("ana", "POST", "/v1/statement", b"select 1", origin="https://a.example").status == 403
    assert not a.queries
    page = gateway.call("ana", "POST", "/v1/statement", b"select 1").json
    assert page["nextUri"].startswith("https://trino.example.com/v1/statement/")


def test_wrong_usage_names_the_remedy(gateways):
    assert "did you mean 'a'" in gateways.call("gateway", "drain", "aa", expect=2).stderr
    assert "no cluster '../keys/ana'" in gateways.call("gateway", "resume", "../keys/ana", expect=2).stderr
    gateways.section["listen"] = gateways.start().url.removeprefix("http://")
    gateways.write()
    assert "the port is taken" in gateways.call("gateway", expect=1).stderr
    gateways.call("keys", "revoke", "ana")
    assert "calve keys create" in gateways.call("gateway", expect=2).stderr
    (gateways.folder / "calve.yaml").write_text("listen: off\n")
    assert "has no 'gateway'" in gateways.call("gateway", expect=2).stderr
