"""Calve as the client of a REST catalog that has habits of its own, and of Glue."""

import json
import threading
import time
from dataclasses import replace
from urllib.parse import parse_qs

import pyarrow.parquet
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pyiceberg.catalog.glue import GlueCatalog

from harness import minio as store
from harness.calve import Calve
from harness.glue import CREDENTIALS, Glue
from harness.kafka import numbered
from harness.lake import Served, ids_in, run_contract, use_bucket, wait_for_records
from harness.minio import aws_client
from harness.waiting import wait_until
from harness.web import Front, answer, forward


@pytest.fixture
def server(tmp_path, kafka):
    """Keeps the tables, behind each test's own front."""
    with Calve(tmp_path / "server", kafka) as program:
        yield program


@pytest.fixture
def rest(server):
    return Served(server)


@pytest.fixture
def front(calve, rest):
    with Front(lambda request: forward(request, rest.url)) as proxy:
        calve.config["catalog"] = {"type": "rest", "url": proxy.url}
        yield proxy


def adds_rows(request):
    return b'"added-records"' in request.body


def test_a_commit_whose_answer_is_lost_lands_once(calve, server, topic, rest, front):
    """The first is applied and its repeat refused. The second is applied only after Calve has looked."""
    fates, held = ["lose the answer", "pass", "hold", "refuse"], []
    lock = threading.Lock()

    def handle(request):
        with lock:
            fate = fates.pop(0) if adds_rows(request) and fates else "pass"
            if fate == "pass" and adds_rows(request) and held:
                assert forward(held.pop(), rest.url).status == 200
            if fate == "hold":
                held.append(request)
                return None
            response = answer({}, 429) if fate == "refuse" else forward(request, rest.url)
            return None if fate == "lose the answer" else response

    front.handle = handle
    table = server.table(calve.define(topic).name)
    for start in (0, 10):
        topic.send(numbered(start, start + 10))
        calve.catch_up()

    assert not fates
    assert not held
    assert table.ids() == list(range(20))
    assert all(path.exists() for path in table.named_files())


def refusal(status, kind, message):
    return answer({"error": {"message": message, "type": kind, "code": status}}, status)


def test_a_namespace_that_is_forbidden_is_passed_over(calve, topic, rest, front):
    rest.pyiceberg().create_namespace("hr")
    front.handle = lambda request: (
        refusal(403, "ForbiddenException", "no") if "hr" in request.path else forward(request, rest.url)
    )
    table = calve.define(topic)
    topic.send(numbered(0, 3))
    calve.catch_up()
    assert calve.sql(f"select count(*) as n from {table.name}") == [{"n": 3}]
    calve.call("maintain", table.name)


def test_snapshots_expire_in_a_catalog_built_on_old_iceberg(calve, server, topic, rest, front):
    def handle(request):
        for update in request.json.get("updates", []) if request.body else []:
            if update["action"] == "remove-schemas" or len(update.get("snapshot-ids", [])) > 1:
                return refusal(400, "IllegalArgumentException", f"cannot read {update['action']}")
        return forward(request, rest.url)

    front.handle = handle
    table = server.table(calve.define(topic).name)
    for number in range(5):
        topic.send([{f"field{number}": number}])
        calve.catch_up()
    early = {snapshot.snapshot_id for snapshot in table.load().snapshots()[1:-1]}
    calve.define(topic, maintenance={"max_snapshots": 1, "keep_tags": "0s"})
    calve.call("maintain")
    assert len(early) > 1
    assert not early & {snapshot.snapshot_id for snapshot in table.load().snapshots()}


def test_a_catalog_that_chooses_no_location_is_given_one(calve, topic, rest, front):
    asked = []

    def handle(request):
        if request.method == "POST" and request.path.endswith("/tables"):
            wanted = request.json
            if "location" not in wanted:
                return refusal(400, "InvalidInputException", "Location information cannot be null")
            asked.append(wanted.pop("location"))
            request = replace(request, body=json.dumps(wanted).encode())
        return forward(request, rest.url)

    front.handle = handle
    calve.define(topic)
    calve.catch_up()
    assert asked == [f"file://{calve.warehouse}/shop/events"]


def test_a_refused_property_is_not_taken_for_a_race(calve, topic, rest, front):
    front.handle = lambda request: (
        refusal(409, "FailedToSetProperties", "write.data.path is not allowed")
        if b"write.data.path" in request.body
        else forward(request, rest.url)
    )
    calve.define(topic, properties={"write.data.path": f"file://{calve.folder}/data"})
    assert "write.data.path is not allowed" in calve.catch_up(expect=1).stderr


def test_files_carry_the_ids_that_the_catalog_chose(calve, server, topic, rest, front):
    def renumber(value):
        if isinstance(value, dict):
            return {
                key: 100 - each if key in ("id", "element-id") else renumber(each)
                for key, each in value.items()
            }
        return [renumber(each) for each in value] if isinstance(value, list) else value

    def handle(request):
        if request.path == "/v1/config?warehouse=lake%2F1":
            return answer({"defaults": {"prefix": "wrong"}, "overrides": {"prefix": "my/prefix"}})
        assert request.path.startswith("/v1/my/prefix/")
        request = replace(request, path=request.path.replace("my/prefix/", ""))
        if request.method == "POST" and request.path.endswith("/tables"):
            wanted = request.json
            updates = [
                {"action": "add-schema", "schema": renumber(wanted["schema"])},
                {"action": "set-properties", "updates": wanted["properties"]},
            ]
            body = json.dumps({"requirements": [{"type": "assert-create"}], "updates": updates}).encode()
            request = replace(request, path=f"{request.path}/{wanted['name']}", body=body)
        return forward(request, rest.url)

    front.handle = handle
    calve.config["catalog"]["warehouse"] = "lake/1"
    schema = {"s": {"x": "int", "y": "int"}, "l": "list<struct<z: int>>", "n": "int"}
    table = server.table(calve.define(topic, schema=schema).name)
    record = {"s": {"x": 1, "y": 2}, "l": [{"z": 3}], "n": 4}
    topic.send([record])
    calve.catch_up()

    assert table.records() == [record]
    chosen, written = table.load().schema(), pyarrow.parquet.read_schema(table.files()[0])
    element = written.field("l").type.value_field
    fields = {
        "s.y": written.field("s").type.field("y"),
        "l.element": element,
        "l.element.z": element.type.field("z"),
        "n": written.field("n"),
    }
    for name, field in fields.items():
        assert int(field.metadata[b"PARQUET:field_id"]) == chosen.find_field(name).field_id > 50


def test_commits_resume_after_the_issuer_of_short_tokens_was_down(calve, server, topic, rest, front):
    expiries, is_down = {}, threading.Event()

    def handle(request):
        if request.path == "/v1/oauth/tokens":
            if is_down.is_set():
                return answer({}, 503)
            # Like many catalogs, it reads only the form.
            if parse_qs(request.body.decode()).get("client_secret") != ["hunter2 &"]:
                return answer({"error": "invalid_client"}, 401)
            expiries[token := f"token{len(expiries)}"] = time.monotonic() + 1
            return answer({"access_token": token, "token_type": "bearer", "expires_in": 1})
        if (
            expiries.get(request.headers.get("authorization", "").removeprefix("Bearer "), 0)
            < time.monotonic()
        ):
            return answer(
                {"error": {"message": "expired", "type": "AuthenticationTimeoutException", "code": 419}}, 419
            )
        return forward(request, rest.url, without=("authorization",))

    front.handle = handle
    calve.config["catalog"]["oauth"] = {"client_id": "calve", "client_secret": "hunter2"}
    table = server.table(calve.define(topic).name)
    assert "'client_secret'" in calve.call("check", expect=1).stderr
    calve.config["catalog"]["oauth"]["client_secret"] = "hunter2 &"
    worker = calve.start()
    topic.send(numbered(0, 5))
    calve.wait_for_rows(table, 5)

    is_down.set()
    wait_until("status shows the stall", lambda: calve.status(table).get("state") == "waiting")
    topic.send(numbered(5, 10))
    wait_until("the worker has met it", lambda: "gave no token" in worker.stderr)
    is_down.clear()

    calve.wait_for_rows(table, 10)
    assert table.ids() == list(range(10))
    wait_until("its next heartbeat says so", lambda: calve.status(table)["state"] == "running")
    assert not [each.name for each in calve.processes if "hunter2" in each.stdout + each.stderr]


def test_a_404_from_a_proxy_is_not_a_dropped_table(calve, topic, front):
    table = calve.define(topic)
    topic.send(numbered(0, 1))
    calve.catch_up()
    passing = front.handle
    front.handle = lambda request: (
        answer({"error": {"code": 404, "message": "no route"}}, 404)
        if table.name.split(".")[1] in request.path
        else passing(request)
    )
    assert "dropped" not in calve.call("check", expect=1).stdout


def test_requests_are_signed_as_aws_signs_them(calve, server, topic, rest, front):
    def handle(request):
        given = request.headers.get("authorization", "")
        names = given.partition("SignedHeaders=")[2].partition(",")[0].split(";")
        copy = AWSRequest(
            request.method,
            front.url + request.path,
            {name: request.headers.get(name) for name in names},
            request.body,
        )
        copy.context["timestamp"] = request.headers.get("x-amz-date", "")
        signer = SigV4Auth(Credentials(store.KEY_ID, store.SECRET), "glue", "eu-west-1")
        if not given.endswith(
            signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy)
        ):
            return answer({"message": f"the signature is not that of {signer.canonical_request(copy)}"}, 403)
        # As AWS's catalogs do, it has a prefix that needs escaping.
        if request.path.startswith("/v1/config"):
            return answer({"defaults": {}, "overrides": {"prefix": "arn%3Aaws%3Abucket%2Flake"}})
        return forward(
            replace(request, path=request.path.replace("arn%3Aaws%3Abucket%2Flake/", "")),
            rest.url,
            without=("authorization",),
        )

    front.handle = handle
    calve.config["catalog"] |= {
        "warehouse": "arn:aws:bucket/lake",
        "sigv4": {"region": "eu-west-1", "service": "glue"},
    }
    calve.environment = {**CREDENTIALS, "AWS_SESSION_TOKEN": "hunter2"}
    table = server.table(calve.define(topic, "shop.eu.events").name)
    topic.send(numbered(0, 3))
    calve.catch_up()
    assert table.ids() == [0, 1, 2]
    assert calve.status(table)["rows"] == 3

    calve.environment["AWS_SECRET_ACCESS_KEY"] = "wrong"
    refused = calve.call("check", expect=1)
    assert "catalog.sigv4" in refused.stderr
    assert "hunter2" not in refused.stdout


@pytest.mark.xdist_group("lake")
def test_it_writes_with_the_credentials_that_the_catalog_hands_out(calve, server, topic, minio):
    bucket = use_bucket(server, minio)
    rest, sts, used = Served(server), aws_client("sts", minio.url), set()

    def vend(request):
        response = forward(request, rest.url, without=("if-none-match",))
        if (
            response.status != 200
            or request.headers.get("x-iceberg-access-delegation") != "vended-credentials"
        ):
            return response
        made = sts.assume_role(RoleArn="arn:aws:iam::000000000000:role/lake", RoleSessionName="lake")[
            "Credentials"
        ]
        keys = {
            "s3.access-key-id": made["AccessKeyId"],
            "s3.secret-access-key": made["SecretAccessKey"],
            "s3.session-token": made["SessionToken"],
        }
        keys["s3.session-token-expires-at-ms"] = str(round(time.time() * 1000) + 2000)
        settings = {
            "s3.endpoint": store_front.url,
            "s3.access-key-id": "outranked",
            "s3.secret-access-key": "outranked",
        }
        return answer(
            {
                **response.json,
                "config": settings,
                "storage-credentials": [{"prefix": f"s3://{bucket}", "config": keys}],
            }
        )

    def note_key(request):
        used.add(request.headers["authorization"].partition("Credential=")[2].partition("/")[0])
        return forward(request, minio.url, keeps_host=True)

    with Front(vend) as front, Front(note_key) as store_front:
        calve.config["catalog"] = {"type": "rest", "url": front.url}
        table = calve.define(topic)
        calve.start()
        catalog, sent = rest.pyiceberg(store.file_io_settings(minio.url)), []
        while len(used) < 2:
            sent += topic.send(numbered(len(sent), len(sent) + 1))
            wait_for_records(catalog, table.name, len(sent))
        assert ids_in(catalog, table.name) == list(range(len(sent)))
        assert not used & {"outranked", store.KEY_ID}


@pytest.fixture
def glue(calve):
    with Glue() as service:
        calve.config["catalog"], calve.environment = service.settings, CREDENTIALS
        yield service


def test_glue_keeps_the_contract(calve, glue):
    run_contract(calve, "CatalogContract")


def test_glue_tables_are_as_its_other_clients_expect(calve, topic, glue):
    table = calve.define(topic, "glued.events")
    topic.send(numbered(0, 5))
    calve.catch_up()
    stored = glue.client.get_table(DatabaseName="glued", Name="events")["Table"]
    theirs = {"Name": "events", "Description": "kept", "Parameters": {**stored["Parameters"], "team": "shop"}}
    glue.client.update_table(DatabaseName="glued", TableInput=theirs)
    throttled = iter([True, True])
    glue.handle = lambda request: (
        answer({"__type": "ThrottlingException"}, 400) if next(throttled, False) else glue.pass_on(request)
    )
    topic.send([{"id": 5, "tags": ["a"]}])
    calve.catch_up()

    assert ids_in(GlueCatalog("glue", client=glue.client), table.name) == list(range(6))
    stored = glue.client.get_table(DatabaseName="glued", Name="events")["Table"]
    assert (stored["Description"], stored["Parameters"]["team"]) == ("kept", "shop")
    assert [(each["Name"], each["Type"]) for each in stored["StorageDescriptor"]["Columns"]][:2] == [
        ("id", "bigint"),
        ("tags", "array<string>"),
    ]
    assert {update["SkipArchive"] for update in glue.updates} == {True}

    glue.client.create_database(DatabaseInput={"Name": "hr"})
    glue.handle = lambda request: (
        answer({"__type": "AccessDeniedException"}, 400) if b'"hr"' in request.body else glue.pass_on(request)
    )
    assert calve.sql(f"select count(*) as n from {table.name}") == [{"n": 6}]

    glue.settings["requests_per_second"] = 10
    assert "raise it to" in calve.call("check").stdout
    glue.handle = lambda request: answer({"__type": "AccessDeniedException"}, 400)
    assert "glue:GetTable" in calve.call("check", expect=1).stderr
