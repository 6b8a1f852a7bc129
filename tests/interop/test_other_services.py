"""Azure's and Google's stores in emulators, and the REST catalog of SeaweedFS."""

import base64
import hmac
import json
import subprocess
from urllib.parse import parse_qs, urlencode

import pytest
from joserfc import jwt
from joserfc.errors import BadSignatureError
from joserfc.jwk import RSAKey

from harness import minio as store
from harness.glue import CREDENTIALS
from harness.kafka import numbered
from harness.lake import run_contract, use_bucket
from harness.paths import installed
from harness.process import Process, free_port
from harness.web import Front, answer, answers, call, forward

ACCOUNT, ACCOUNT_KEY = "account", base64.b64encode(b"a-secret-for-azure").decode()
# More than any of them lists at once.
OBJECTS = {"s3": 1001, "gcs": 1001, "azure": 5001}


def service(name):
    return installed("CALVE_SERVICES") / "bin" / name


def ingests(calve, topic):
    table = calve.define(topic)
    for start in (0, 50):
        topic.send(numbered(start, start + 50))
        calve.catch_up()
    calve.call("maintain")
    return calve.sql(f"select count(distinct id) as ids, count(*) as n from {table.name}") == [
        {"ids": 100, "n": 100}
    ]


def test_minio_lists_in_pages(calve, minio):
    use_bucket(calve, minio)
    run_contract(calve, "StoreContract", objects=OBJECTS["s3"])


def test_azurite(calve, topic, tmp_path):
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}/{ACCOUNT}"
    flags = [
        "--blobHost=127.0.0.1",
        f"--blobPort={port}",
        "--inMemoryPersistence",
        "--silent",
        "--skipApiVersionCheck",
        "--disableTelemetry",
    ]
    with Process(
        [service("node"), service("azurite-blob"), *flags],
        tmp_path / "azurite",
        cwd=tmp_path,
        environment={"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"},
    ) as azurite:
        azurite.wait_until("Azurite answers", lambda: answers(endpoint))
        calve.config |= {
            "warehouse": f"abfss://lake@{ACCOUNT}.dfs.core.windows.net/calve",
            "catalog": {"path": "catalog.db"},
        }
        calve.config["storage"] = {"azure": {"endpoint": endpoint, "account_key": ACCOUNT_KEY}}
        assert "there is no container lake@" in calve.call("check", expect=1).stderr
        token = account_token()
        assert call("PUT", f"{endpoint}/lake?restype=container&{token}").status == 201

        run_contract(calve, "StoreContract", objects=OBJECTS["azure"])
        calve.config["storage"]["azure"] = {"endpoint": endpoint, "sas_token": token}
        assert ingests(calve, topic)

        for wrong in (
            {"account_key": base64.b64encode(b"hunter2").decode()},
            {"sas_token": token + "hunter2"},
        ):
            calve.config["storage"]["azure"] = {"endpoint": endpoint, **wrong}
            refused = calve.call("check", expect=1)
            assert "storage.azure.account_key or sas_token" in refused.stderr
            assert "hunter2" not in refused.stdout


def account_token():
    """A shared access signature for all of the account's blobs."""
    fields = {"sp": "rwdlac", "ss": "b", "srt": "sco", "se": "2999-01-01T00:00:00Z", "sv": "2019-12-12"}
    text = "\n".join(
        [ACCOUNT, fields["sp"], fields["ss"], fields["srt"], "", fields["se"], "", "", fields["sv"], ""]
    )
    signature = hmac.digest(base64.b64decode(ACCOUNT_KEY), text.encode(), "sha256")
    return urlencode({**fields, "sig": base64.b64encode(signature)})


def test_fake_gcs_server(calve, topic, tmp_path):
    """The emulator checks no credentials and encrypts nothing, so a front looks at what Calve sends."""
    port, key, writes = free_port(), RSAKey.generate_key(2048), []
    emulator, is_misrouted = f"http://127.0.0.1:{port}", False

    def handle(request):
        if request.path == "/token":
            try:
                claims = jwt.decode(parse_qs(request.body.decode())["assertion"][0], key).claims
            except BadSignatureError:
                return answer({"error": "invalid_grant"}, 400)
            assert (claims["iss"], claims["aud"]) == ("calve@example.com", f"{front.url}/token")
            return answer({"access_token": "granted", "expires_in": 3600})
        if (
            request.path.startswith("/computeMetadata/")
            and request.headers.get("metadata-flavor") == "Google"
        ):
            return answer({"access_token": "granted", "expires_in": 3600})
        if request.headers.get("authorization") != "Bearer granted":
            return answer({"error": {"message": "Invalid Credentials"}}, 401)
        if is_misrouted:
            return answer({"message": "no route matches"}, 404)
        if request.method == "POST":
            writes.append(request.path)
        return forward(request, emulator)

    def write_account(own_key):
        account = {
            "type": "service_account",
            "client_email": "calve@example.com",
            "token_uri": f"{front.url}/token",
        }
        (tmp_path / "account.json").write_text(
            json.dumps({**account, "private_key": own_key.as_pem(private=True).decode()})
        )

    flags = ["-scheme=http", "-host=127.0.0.1", f"-port={port}", "-backend=memory", "-log-level=error"]
    with Process([service("fake-gcs-server"), *flags], tmp_path / "gcs") as server, Front(handle) as front:
        server.wait_until("the emulator answers", lambda: answers(f"{emulator}/storage/v1/b"))
        calve.config |= {"warehouse": "gs://lake/calve", "catalog": {"path": "catalog.db"}}
        calve.config["storage"] = {"gcs": {"endpoint": front.url, "kms_key": "projects/p/cryptoKeys/k"}}
        calve.environment = {
            "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account.json"),
            "GCE_METADATA_HOST": front.url.removeprefix("http://"),
            "HOME": str(tmp_path),
        }
        write_account(RSAKey.generate_key(2048))
        assert "check the credentials in" in calve.call("check", expect=1).stderr
        write_account(key)
        assert "there is no bucket lake" in calve.call("check", expect=1).stderr
        assert call("POST", f"{emulator}/storage/v1/b", {"name": "lake"}).status == 200

        run_contract(calve, "StoreContract", objects=OBJECTS["gcs"])
        calve.environment["GOOGLE_APPLICATION_CREDENTIALS"] = ""
        assert ingests(calve, topic)
        is_misrouted = True
        assert "answers HTTP 404" in calve.call("sql", "from shop.events", expect=1).stderr
    assert all("kmsKeyName=projects%2Fp%2FcryptoKeys%2Fk" in path for path in writes)
    assert any("/compose" in path for path in writes)


@pytest.fixture
def seaweed(tmp_path):
    """Gives the addresses of its S3 and its catalog."""
    names = ["master.port", "volume.port", "filer.port", "s3.port"]
    ports = {name: free_port() for name in [*names, *(f"{name}.grpc" for name in names), "s3.port.iceberg"]}
    identity = {
        "name": "admin",
        "credentials": [{"accessKey": store.KEY_ID, "secretKey": store.SECRET}],
        "actions": ["Admin", "Read", "Write", "List", "Tagging"],
    }
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (data := tmp_path / "weed").mkdir()
    flags = [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-filer",
        "-s3",
        f"-dir={data}",
        f"-s3.config={tmp_path}/s3.json",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=50",
    ]
    with Process(
        [service("weed"), "server", *flags, *(f"-{name}={port}" for name, port in ports.items())],
        tmp_path / "seaweed",
        cwd=data,
    ) as weed:
        s3, catalog = (f"http://127.0.0.1:{ports[name]}" for name in ("s3.port", "s3.port.iceberg"))
        weed.wait_until("SeaweedFS answers", lambda: answers(f"{catalog}/v1/config"), seconds=120)
        master = f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
        command = b"s3tables.bucket -create -name warehouse -account admin\n"
        subprocess.run([service("weed"), "shell", master], input=command, check=True, timeout=60, cwd=data)
        yield s3, catalog


def test_seaweedfs(calve, topic, seaweed):
    s3, catalog = seaweed
    calve.config["storage"] = store.s3_settings(s3)
    calve.config["catalog"] = {
        "type": "rest",
        "url": catalog,
        "warehouse": "s3://warehouse",
        "sigv4": {"region": store.REGION, "service": "s3"},
    }
    calve.environment = CREDENTIALS
    # Version 4.18 can accept two racing commits and keep only one.
    run_contract(calve, "CatalogContract", "RacingCommitsLoseNothing")
    assert ingests(calve, topic)
