"""Tables in a bucket of MinIO, with their catalog in PostgreSQL."""

import json
from random import Random

import pytest

from harness import minio as store
from harness.kafka import numbered
from harness.lake import ids_in, open_directly, rows_in, run_contract, use_bucket, use_postgres
from harness.minio import aws_client
from harness.waiting import wait_until
from harness.web import Front, Response, forward

pytestmark = pytest.mark.xdist_group("lake")


def test_minio_keeps_the_contract(calve, minio):
    use_bucket(calve, minio)
    run_contract(calve, "StoreContract")


def test_postgres_keeps_the_contract(calve, postgres):
    use_postgres(calve, postgres)
    run_contract(calve, "CatalogContract")


def test_every_object_is_encrypted_and_none_holds_a_secret(calve, topic, minio, postgres):
    bucket, database = use_bucket(calve, minio), use_postgres(calve, postgres)
    calve.config["storage"]["s3"]["kms_key"] = store.KMS_KEY
    calve.config["catalog"]["password"] = "a-secret-for-the-database"
    table = calve.define(topic)
    topic.send([*numbered(0, 100), b"not json"])

    calve.call("run", "--until-caught-up", "--log-level", "debug")

    assert ids_in(open_directly(postgres, database, minio), table.name) == list(range(100))
    assert calve.sql(f"select count(*) as n from {table.name}_dlq") == [{"n": 1}]
    assert calve.status(table)["rows"] == 100
    assert "requests a day" in calve.call("check").stdout
    for key in minio.keys(bucket):
        stored = minio.s3.get_object(Bucket=bucket, Key=key)
        assert stored["SSEKMSKeyId"].endswith(store.KMS_KEY), key
        assert b"a-secret-for" not in stored["Body"].read(), key
    assert not [each.name for each in calve.processes if "a-secret-for" in each.stdout + each.stderr]


def test_clean_up_spares_live_files_however_they_are_spelled(calve, topic, minio, postgres):
    """Partition values that need escaping, and a file that another engine lists as s3a://."""
    bucket, database = use_bucket(calve, minio), use_postgres(calve, postgres)
    upkeep = {"history": "0s", "grace": "0s", "orphan_age": "0s", "keep_tags": "0s"}
    table = calve.define(topic, partition_by=["at"], maintenance=upkeep)
    values = ["07:30", "a b", "5%"]
    topic.send({"id": n, "at": value} for n, value in enumerate(values))
    calve.catch_up()
    catalog = open_directly(postgres, database, minio)
    theirs = catalog.load_table(table.name)
    [own] = [task.file for task in theirs.scan("id = 1").plan_files()]
    folder = "lake/shop/events/data"
    for name in ("added", "orphan"):
        minio.s3.put_object(Bucket=bucket, Key=f"{folder}/{name}.parquet", Body=minio.read(own.file_path))
    own[1] = f"s3a://{bucket}/{folder}/added.parquet"
    with theirs.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(own)

    for _ in range(3):
        calve.call("maintain")

    assert f"{folder}/orphan.parquet" not in minio.keys(bucket)
    assert sorted(row["at"] for row in rows_in(catalog, table.name)) == sorted([*values, "a b"])


@pytest.mark.parametrize("takes_batches", [True, False])
def test_files_are_deleted_in_batches_or_else_singly(calve, topic, minio, postgres, takes_batches):
    bucket = use_bucket(calve, minio)
    use_postgres(calve, postgres)
    calve.define(topic, maintenance={"grace": "0s", "orphan_age": "0s"})
    topic.send(numbered(0, 1))
    calve.catch_up()
    orphans = {f"lake/shop/events/data/orphan{number}.parquet" for number in range(20)}
    for key in orphans:
        minio.s3.put_object(Bucket=bucket, Key=key, Body=b"")
    deleted_singly = []

    def handle(request):
        if request.method == "DELETE" and "/orphan" in request.path:
            deleted_singly.append(request.path)
        if "?delete" in request.path and not takes_batches:
            return Response(status=501)
        return forward(request, minio.url, keeps_host=True)

    with Front(handle) as front:
        calve.config["storage"]["s3"]["endpoint"] = front.url
        wait_until("they go", lambda: calve.call("maintain") and orphans.isdisjoint(minio.keys(bucket)))
    assert len(deleted_singly) == (0 if takes_batches else len(orphans))


def test_uploads_get_checksums_where_the_bucket_demands_them(calve, topic, minio, postgres):
    """MinIO checks them, but only Amazon's Object Lock insists."""
    use_bucket(calve, minio)
    database = use_postgres(calve, postgres)
    table = calve.define(topic, freshness="10m")  # One file, large enough to go in parts.
    topic.send([{"id": number, "noise": Random(number).randbytes(100_000).hex()} for number in range(100)])
    demand = (
        b"<Error><Code>InvalidRequest</Code><Message>Content-MD5 OR x-amz-checksum- HTTP header is required "
        b"for Put Object requests with Object Lock parameters</Message></Error>"
    )
    accepted = []

    def handle(request):
        if request.method == "PUT":
            if "content-md5" not in request.headers:
                return Response(body=demand, status=400)
            accepted.append(request.path)
        return forward(request, minio.url, keeps_host=True)

    with Front(handle) as front:
        calve.config["storage"]["s3"]["endpoint"] = front.url
        calve.catch_up()
    assert ids_in(open_directly(postgres, database, minio), table.name) == list(range(100))
    assert any("partNumber" in path for path in accepted)


def read_only_credentials(minio):
    allowed = {"Effect": "Allow", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": ["arn:aws:s3:::*"]}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
    role = {"RoleArn": "arn:aws:iam::000000000000:role/reader", "RoleSessionName": "reader"}
    made = aws_client("sts", minio.url).assume_role(**role, Policy=policy)["Credentials"]
    return {
        "access_key_id": made["AccessKeyId"],
        "secret_access_key": made["SecretAccessKey"],
        "session_token": made["SessionToken"],
    }


def test_check_names_the_setting_to_mend(calve, minio, postgres, dead_address):
    use_bucket(calve, minio)
    use_postgres(calve, postgres)
    s3, catalog = calve.config["storage"]["s3"], calve.config["catalog"]
    assert "written, read, listed and deleted" in calve.call("check").stdout

    def complaint(section, **wrong):
        right = dict(section)
        section.update(wrong)
        checked = calve.call("check", expect=1)
        section.clear()
        section.update(right)
        assert "hunter2" not in checked.stdout + checked.stderr
        return checked.stderr

    assert "secret_access_key" in complaint(s3, secret_access_key="hunter2")
    assert "storage.s3.access_key_id" in complaint(s3, access_key_id="hunter2")
    assert "s3:PutObject" in complaint(s3, **read_only_credentials(minio))
    assert "storage.s3.kms_key" in complaint(s3, kms_key="another")
    assert "storage.s3.endpoint" in complaint(s3, endpoint=f"http://{dead_address}")
    assert "there is no bucket nowhere" in complaint(calve.config, warehouse="s3://nowhere/lake")
    assert "catalog.url" in complaint(catalog, url=f"postgresql://calve:hunter2@{dead_address}/lake")
    assert "catalog.url" in complaint(
        catalog, url=f"postgresql://calve:hunter2@127.0.0.1:{postgres.port}/none"
    )
    del calve.config["catalog"]
    assert "needs a catalog outside it" in calve.call("check", expect=2).stderr


def test_credentials_come_from_the_usual_chain(calve, minio):
    use_bucket(calve, minio)
    del calve.config["storage"]
    calve.environment = {"AWS_ENDPOINT_URL": minio.url, "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    profiles = calve.folder / "credentials"
    calve.environment |= {"AWS_SHARED_CREDENTIALS_FILE": str(profiles), "AWS_PROFILE": "lake"}
    assert "AWS_PROFILE" in calve.call("check", expect=1).stderr

    profiles.write_text(
        f"[lake]\naws_access_key_id = {store.KEY_ID}\naws_secret_access_key = {store.SECRET}\n"
    )
    calve.call("check")


def test_check_refuses_a_store_that_ignores_conditions(calve, minio):
    use_bucket(calve, minio)
    with Front(lambda _: Response(status=200)) as front:
        calve.config["storage"]["s3"]["endpoint"] = front.url
        assert "ignores conditional writes" in calve.call("check", expect=1).stderr
