"""Who may do what over HTTP, and where Calve will go on a client's word."""

import base64
import json
import ssl
import time
from urllib.parse import urlsplit

import pyarrow as pa
import pytest
from joserfc.jwk import OctKey, RSAKey

from harness.certificates import Authority
from harness.issuer import AUDIENCE, Issuer
from harness.kafka import numbered
from harness.lake import SCHEMA, Served, make_key
from harness.table import local_path
from harness.waiting import wait_until
from harness.web import call

SQL = {"type": "sql", "sql": "select 1", "dialect": "spark"}
VERSION = {"version-id": 1, "timestamp-ms": 1, "schema-id": 0, "summary": {}, "default-namespace": []}
VIEW = {"schema": SCHEMA, "view-version": {**VERSION, "representations": [SQL]}, "properties": {}}
SET = {"updates": [{"action": "set-properties", "updates": {"a": "b"}}]}

# Each client has one grant. "{ns}" is a namespace with the table t and the view v.
GRANTS = {
    "elsewhere": "admin:other.*",
    "neighbour": "admin:{ns}.other",
    **{f"{level}-{name}": f"{level}:{{ns}}.{name}" for level in ("read", "write", "admin") for name in "tv"},
    **{f"{level}-ns": f"{level}:{{ns}}.*" for level in ("read", "write", "admin")},
    **{f"{level}-all": f"{level}:*" for level in ("read", "write", "admin")},
}
ANYONE = set(GRANTS)
INSIDERS = ANYONE - {"elsewhere"}


def holders(level, *scopes):
    levels = ("read", "write", "admin")
    return {f"{each}-{scope}" for each in levels[levels.index(level) :] for scope in (*scopes, "ns", "all")}


def named(name):
    return {"namespace": ["{ns}"], "name": name}


TABLES, VIEWS = "namespaces/{namespace}/tables", "namespaces/{namespace}/views"
MATRIX = {
    "GET namespaces": (None, ANYONE),
    "POST namespaces": ({"namespace": ["{ns}", "new"]}, holders("admin")),
    "GET namespaces/{namespace}": (None, INSIDERS),
    "HEAD namespaces/{namespace}": (None, INSIDERS),
    "DELETE namespaces/{namespace}": (None, holders("admin")),
    "POST namespaces/{namespace}/properties": ({"updates": {"a": "b"}}, holders("admin")),
    f"GET {TABLES}": (None, INSIDERS),
    f"POST {TABLES}": ({"name": "new", "schema": SCHEMA}, holders("write")),
    "POST namespaces/{namespace}/register": ({"name": "new", "metadata-location": "{t}"}, holders("admin")),
    f"GET {TABLES}/{{table}}": (None, holders("read", "t")),
    f"HEAD {TABLES}/{{table}}": (None, holders("read", "t")),
    f"POST {TABLES}/{{table}}": (SET, holders("write", "t")),
    f"DELETE {TABLES}/{{table}}": (None, holders("admin", "t")),
    f"POST {TABLES}/{{table}}/unregister": (None, holders("admin", "t")),
    f"POST {TABLES}/{{table}}/metrics": ({}, holders("read", "t")),
    "POST tables/rename": ({"source": named("t"), "destination": named("other")}, holders("admin")),
    "POST transactions/commit": (
        {"table-changes": [{"identifier": named("t"), **SET}]},
        holders("write", "t"),
    ),
    f"GET {VIEWS}": (None, INSIDERS),
    f"POST {VIEWS}": ({"name": "new", **VIEW}, holders("write")),
    "POST namespaces/{namespace}/register-view": (
        {"name": "new", "metadata-location": "{v}"},
        holders("admin"),
    ),
    f"GET {VIEWS}/{{view}}": (None, holders("read", "v")),
    f"HEAD {VIEWS}/{{view}}": (None, holders("read", "v")),
    f"POST {VIEWS}/{{view}}": (SET, holders("write", "v")),
    f"DELETE {VIEWS}/{{view}}": (None, holders("admin", "v")),
    "POST views/rename": ({"source": named("v"), "destination": named("other")}, holders("admin")),
}


@pytest.fixture
def guarded(calve):
    calve.config["access"] = {"require_key": True}
    return calve


def test_every_route_by_every_grant(guarded):
    spaces = {route: f"n{number}" for number, route in enumerate(MATRIX)}
    keys = {
        name: make_key(guarded, name, *{grant.format(ns=ns) for ns in spaces.values()})
        for name, grant in GRANTS.items()
    }
    rest, root = Served(guarded), keys["admin-all"]
    advertised = rest("GET", "config", token=keys["elsewhere"]).json["endpoints"]
    assert {route.replace("/v1/{prefix}/", "") for route in advertised} == set(MATRIX)
    assert rest("GET", "config").status == 401

    def lay_out(ns):
        for kind, name in [
            (kind, name) for kind in ("tables", "views") for name in ("t", "v", "new", "other")
        ]:
            rest("DELETE", f"namespaces/{ns}/{kind}/{name}", token=root)
        rest("DELETE", f"namespaces/{ns}%1Fnew", token=root)
        rest("POST", "namespaces", {"namespace": [ns]}, root)
        table = rest("POST", f"namespaces/{ns}/tables", {"name": "t", "schema": SCHEMA}, root)
        view = rest("POST", f"namespaces/{ns}/views", {"name": "v", **VIEW}, root)
        return {"{ns}": ns, "{t}": table.json["metadata-location"], "{v}": view.json["metadata-location"]}

    for route, (body, allowed) in MATRIX.items():
        method, path = route.format(namespace=spaces[route], table="t", view="v").split()
        success = (409,) if route == "DELETE namespaces/{namespace}" else (200, 204)
        places = lay_out(spaces[route])
        for client, token in {"nobody": None, "forger": "admin-all:guess", **keys}.items():
            text = json.dumps(body)
            for place, value in places.items():
                text = text.replace(place, value)
            status = rest(method, path, json.loads(text), token).status
            assert status in (success if client in allowed else (403,) if client in keys else (401,)), (
                route,
                client,
            )
            if client in allowed and method in ("POST", "DELETE"):
                places = lay_out(spaces[route])

    assert rest("GET", "namespaces", token=keys["elsewhere"]).json["namespaces"] == []
    assert rest("GET", "namespaces/n0/tables", token=keys["neighbour"]).json["identifiers"] == []
    assert rest("GET", "namespaces/n0%1Ft/tables/files", token=keys["read-t"]).status == 404


def test_client_credentials_and_revocation(guarded):
    guarded.config["access"]["token_lifetime"] = "1s"
    key = make_key(guarded, "etl", "admin:shop.*")
    rest = Served(guarded)

    def ask(form, **headers):
        return call("POST", f"{rest.url}/v1/oauth/tokens", form.encode(), headers)

    basic = "Basic " + base64.b64encode(key.encode()).decode()
    token = ask("grant_type=client_credentials", authorization=basic).json["access_token"]
    assert (
        ask("grant_type=client_credentials&client_id=etl&client_secret=guess").json["error"]
        == "invalid_client"
    )
    exchange = f"grant_type=urn:ietf:params:oauth:grant-type:token-exchange&subject_token={token}"
    assert ask(exchange, authorization=f"Bearer {token}").status == 401
    catalog = rest.pyiceberg({"credential": key, "oauth2-server-uri": f"{rest.url}/v1/oauth/tokens"})
    wait_until("the token expires", lambda: rest("GET", "namespaces", token=token).status == 401)
    catalog.create_namespace("shop")

    listed = guarded.call("keys", "list").stdout
    assert "admin:shop.*" in listed
    secret = key.split(":")[1]
    assert (
        secret not in listed + rest.worker.stderr + (guarded.warehouse / ".calve/keys/etl.json").read_text()
    )
    guarded.call("keys", "revoke", "etl")
    wait_until("the key is refused", lambda: rest("GET", "namespaces", token=key).status == 401)


def unpadded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def test_tokens_of_an_outside_issuer(calve):
    with Issuer() as issuer:
        grants = {"analysts": ["read:shop.*"], "engineers": "admin:*"}
        calve.config["access"] = {
            "oidc": {"issuer": issuer.url, "audience": AUDIENCE, "claim": "realm.roles", "grants": grants}
        }
        rest = Served(calve)
        engineer = {"realm": {"roles": ["staff", "engineers"]}}

        def status(token):
            return rest("POST", "namespaces", {"namespace": [f"n{time.monotonic_ns()}"]}, token).status

        assert [status(issuer.token(each, **engineer)) for each in ("RS256", "ES256")] == [200, 200]
        assert status(issuer.token(aud=["other", AUDIENCE], **engineer)) == 200
        assert status(issuer.token(realm={"roles": "analysts"})) == status(issuer.token()) == 403
        unsigned = unpadded(b'{"alg":"none","kid":"rsa"}')
        for token in [
            None,
            "a.b.c",
            issuer.token(aud="other", **engineer),
            issuer.token(iss="https://other.example", **engineer),
            issuer.token(exp=int(time.time()) - 600, **engineer),
            issuer.token(exp=None, **engineer),
            issuer.token(key=RSAKey.generate_key(2048, {"kid": "rsa"}), **engineer),
            issuer.token("HS256", OctKey.generate_key(256, {"kid": "rsa"}), **engineer),
            f"{unsigned}.{issuer.token(**engineer).split('.')[1]}.",
        ]:
            assert status(token) == 401, token
        issuer.keys["RS256"] = RSAKey.generate_key(2048, {"kid": "next"})
        wait_until("the new key is taken", lambda: status(issuer.token(**engineer)) == 200)


def test_loopback_needs_no_key_but_refuses_what_a_page_could_send(calve):
    rest = Served(calve)
    own = urlsplit(rest.url).netloc

    def status(**headers):
        return call("GET", f"{rest.url}/v1/namespaces", headers=headers).status

    assert (
        status()
        == status(host="localhost:1")
        == status(host="[::1]")
        == status(origin=f"http://{own}")
        == 200
    )
    assert status(host="rebound.example") == status(host="127.0.0.1.example:80") == 403
    assert (
        status(origin="https://site.example")
        == status(origin="null")
        == status(origin="http://localhost:1")
        == 403
    )
    assert status(authorization="Bearer wrong") == 401


def test_no_other_address_is_served_without_keys(calve):
    # Reserved for documentation, so nothing could be bound even if this failed.
    assert "calve keys create" in calve.call("run", "--listen", "192.0.2.1:8181", expect=2).stderr
    make_key(calve, "etl", "read:*")
    assert "in the clear" in calve.call("check", "--listen", "192.0.2.1:8181").stdout


def test_tls(calve, tmp_path):
    authority = Authority(tmp_path / "tls")
    server, client = authority.issue("server"), authority.issue("client")
    calve.config["listen"] = "127.0.0.1:0"
    calve.config["tls"] = {"certificate_file": str(server.certificate), "key_file": str(client.key)}
    assert "not a certificate and its key" in calve.call("check", expect=2).stderr
    calve.config["tls"] |= {"key_file": str(server.key), "client_ca_file": str(authority.certificate)}
    rest = Served(calve)

    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trust.load_verify_locations(authority.certificate)
    with pytest.raises((ssl.SSLError, ConnectionError)):
        call("GET", f"{rest.url}/v1/config", tls=trust)
    del calve.config["listen"], calve.config["tls"]
    calve.config["catalog"] = {"type": "rest", "url": rest.url}
    assert "ca_file" in calve.call("check", expect=1).stderr
    files = {"ca_file": authority.certificate, "certificate_file": client.certificate, "key_file": client.key}
    calve.config["catalog"]["tls"] = {name: str(path) for name, path in files.items()}
    calve.call("check")


def test_a_client_names_no_location_beyond_its_grant(guarded, tmp_path):
    guarded.config["catalog"] = {"locations": [str(tmp_path / "cold")]}
    root, team, one = (
        make_key(guarded, f"k{n}", each) for n, each in enumerate(["admin:*", "admin:shop.*", "write:shop.t"])
    )
    rest, lake = Served(guarded), f"file://{guarded.warehouse}"
    for space in ("shop", "hr"):
        rest("POST", "namespaces", {"namespace": [space]}, root)
    theirs = rest("POST", "namespaces/hr/tables", {"name": "pay", "schema": SCHEMA}, root).json
    rest("POST", "namespaces/shop/tables", {"name": "moved", "schema": SCHEMA}, root)
    rename = {
        "source": {"namespace": ["shop"], "name": "moved"},
        "destination": {"namespace": ["hr"], "name": "moved"},
    }
    rest("POST", "tables/rename", rename, root)
    rest("POST", "namespaces/shop/tables", {"name": "t", "schema": SCHEMA}, one)

    def statuses(location, token):
        changes = [{"action": "set-location", "location": location}] + [
            {"action": "set-properties", "updates": {key: location}}
            for key in ("write.data.path", "write.metadata.path", "calve.extra-folders")
        ]
        requests = [("tables/t", {"updates": [change]}) for change in changes]
        if token != one:
            requests += [
                ("tables", {"name": "new", "schema": SCHEMA, "location": location}),
                (
                    "tables/new",
                    {
                        "requirements": [{"type": "assert-create"}],
                        "updates": [{"action": "add-schema", "schema": SCHEMA}, changes[0]],
                    },
                ),
                ("views", {"name": "new", **VIEW, "location": location}),
                ("register", {"name": "new", "metadata-location": f"{location}/metadata/x.metadata.json"}),
                (
                    "register-view",
                    {"name": "new", "metadata-location": f"{location}/metadata/x.metadata.json"},
                ),
            ]
        return {rest("POST", f"namespaces/shop/{path}", body, token).status for path, body in requests}

    before = set(tmp_path.rglob("*.json"))
    for location in [
        str(tmp_path / "outside"),
        lake,
        f"{lake}/.calve/keys",
        f"{lake}//.calve",
        f"{lake}/shop/../..",
        "s3://bucket/x",
        "x",
    ]:
        assert statuses(location, root) == {403}, location
    for location in [
        f"{lake}/hr/pay",
        f"{lake}/hr/new",
        f"{lake}/shop",
        f"{lake}/shop2/t",
        f"{lake}/shop/moved",
        f"{lake}/shop//moved",
        f"{tmp_path}/cold/t",
    ]:
        assert statuses(location, team) == {403}, location
    assert statuses(f"{lake}/shop/t2", one) == {403}
    stolen = {"name": "new", "metadata-location": theirs["metadata-location"]}
    assert rest("POST", "namespaces/shop/register", stolen, team).status == 403
    fed_by = {"updates": [{"action": "set-properties", "updates": {"calve.fed-by": "hr.pay"}}]}
    assert rest("POST", "namespaces/shop/tables/t", fed_by, team).status == 403
    move = {"updates": {"location": f"file://{tmp_path}/cold"}}
    assert rest("POST", "namespaces/shop/properties", move, team).status == 403
    assert {path for path in tmp_path.rglob("*.json") if "workers" not in path.parts} <= before

    assert rest("POST", "namespaces/shop/properties", move, root).status == 200
    made = rest("POST", "namespaces/shop/tables", {"name": "new", "schema": SCHEMA}, team)
    assert made.json["metadata"]["location"] == f"file://{tmp_path}/cold/new"


def test_files_that_a_client_lists_elsewhere_are_neither_read_nor_deleted(guarded, topic):
    upkeep = {"quiet_after": "0s", "history": "0s", "grace": "0s", "keep_tags": "0s", "delete": True}
    theirs = guarded.define(topic, "hr.pay")
    topic.send(numbered(1000, 1003))
    key = make_key(guarded, "team", "admin:shop.*")
    rest = Served(guarded)
    guarded.wait_for_rows(theirs, 3)
    catalog = rest.pyiceberg({"token": key})
    catalog.create_namespace("shop")
    rows = pa.table({"id": [1]})
    mine = catalog.create_table(
        "shop.mine", rows.schema, properties={"write.metadata.delete-after-commit.enabled": "true"}
    )
    mine.append(rows)
    [own] = [task.file for task in mine.scan().plan_files()]
    own[1] = str(theirs.files()[0])
    with mine.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(own)
    # Whoever writes a table can also change its metadata file behind the catalog's back.
    file = local_path(mine.metadata_location)
    metadata = json.loads(file.read_text())
    metadata["metadata-log"] = [{"timestamp-ms": 1, "metadata-file": str(theirs.files()[0])}] * 200
    metadata["properties"] |= {
        "calve.extra-folders": str(guarded.warehouse),
        "write.metadata.previous-versions-max": "1",
    }
    file.write_text(json.dumps(metadata))

    guarded.config["tables"]["shop.mine"] = {"maintenance": upkeep}
    assert "outside the table's folders" in guarded.call("sql", "select id from shop.mine", expect=1).stderr
    assert "outside the table's folders" in guarded.call("maintain", "shop.mine", expect=1).stderr
    assert guarded.table("shop.mine").metadata_location() != mine.metadata_location
    assert theirs.ids() == [1000, 1001, 1002]
    assert {path.parent for path in guarded.table("shop.mine").files()} >= {theirs.files()[0].parent}
