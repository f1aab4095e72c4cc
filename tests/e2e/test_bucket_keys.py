"""The ways to a key and an endpoint. Every service that hands out keys is a stand-in on loopback."""

import json
import urllib.parse

import pytest
from buckets import KEY, SECRET, S3Bucket, answering
from harness import ENVIRONMENT, eventually, gpu_load, record, run

TOKEN = "t" * 1500
GRANT = {"AccessKeyId": KEY, "SecretAccessKey": SECRET, "Expiration": "2099-01-01T00:00:00Z"}


@pytest.fixture
def variables(s3, monkeypatch):
    """Sets some, of an environment without a key."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delitem(ENVIRONMENT, name)
    return lambda **values: [monkeypatch.setitem(ENVIRONMENT, name, str(value)) for name, value in values.items()]


def upload_one(start, s3, tmp_path):
    bucket = S3Bucket(s3)
    server = start("serve", "--data", tmp_path / "data", *bucket.flags())
    server.append(record("s", 0, [gpu_load(1, 1)], close=True))
    server.stop()
    assert len(bucket.objects()) == 1


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_profile(start, s3, variables, tmp_path, saved):
    keys = f"[default]\naws_access_key_id=wrong\n# ours\n[ci]\n  aws_access_key_id = {KEY}\n"
    (tmp_path / "keys").write_bytes(saved(f"{keys}  aws_secret_access_key = {SECRET}"))
    (tmp_path / "config").write_bytes(saved("[profile ci]\nregion = eu-west-1\n"))
    variables(AWS_SHARED_CREDENTIALS_FILE=tmp_path / "keys", AWS_CONFIG_FILE=tmp_path / "config", AWS_PROFILE="ci")
    upload_one(start, s3, tmp_path)


def web_identity(request, body):
    form = urllib.parse.parse_qs(body.decode())
    assert form["WebIdentityToken"] == ["a.b+c"] and form["RoleArn"] == ["arn:aws:iam::1:role/r"]
    fields = "".join(f"<{name}>{value}</{name}>" for name, value in {**GRANT, "SessionToken": TOKEN}.items())
    wrapped = "<{0}Response><{0}Result><Credentials>{1}</Credentials></{0}Result></{0}Response>"
    return 200, wrapped.format("AssumeRoleWithWebIdentity", fields).encode()


def container(request, body):
    assert request.headers["Authorization"] == "a.b+c"
    return 200, json.dumps({**GRANT, "Token": TOKEN}).encode()


def instance(request, body):
    if (request.command, request.path) == ("PUT", "/latest/api/token"):
        return 200, b"pass"
    assert request.headers["X-aws-ec2-metadata-token"] == "pass"
    role = request.path.removeprefix("/latest/meta-data/iam/security-credentials/")
    return 200, {"": b"ours\n", "ours": json.dumps({**GRANT, "Token": TOKEN}).encode()}[role]


@pytest.mark.parametrize("service", [web_identity, container, instance])
def test_a_key_that_a_service_hands_out(start, s3, variables, tmp_path, service):
    file, signed = tmp_path / "token", []
    file.write_text("a.b+c\n")

    def store(request, body):
        signed.append((request.headers["X-Amz-Security-Token"], request.headers["Authorization"]))
        return 200, b"<ListBucketResult/>"

    with answering(service) as url, answering(store) as endpoint:
        variables(AWS_ENDPOINT_URL=endpoint, AWS_REGION="eu-north-1")
        if service == web_identity:
            variables(AWS_ENDPOINT_URL_STS=url, AWS_WEB_IDENTITY_TOKEN_FILE=file, AWS_ROLE_ARN="arn:aws:iam::1:role/r")
        elif service == container:
            variables(AWS_CONTAINER_CREDENTIALS_FULL_URI=url, AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=file)
        else:
            variables(AWS_EC2_METADATA_SERVICE_ENDPOINT=url, AWS_EC2_METADATA_DISABLED="false")
        start("serve", "--data", tmp_path / "data", "--bucket", "s3://b").stop()
    assert signed
    for token, authorization in signed:
        assert token == TOKEN and f"Credential={KEY}/" in authorization and "/eu-north-1/s3/" in authorization
        assert "x-amz-security-token" in authorization


def test_a_rotated_key_is_taken_up(start, s3, variables, tmp_path):
    grants = [{**GRANT, "Expiration": "2001-01-01T00:00:00Z"}]
    bucket = S3Bucket(s3)
    with answering(lambda *_: (200, json.dumps(grants[0]).encode())) as url:
        variables(AWS_CONTAINER_CREDENTIALS_FULL_URI=url)
        server = start("serve", "--data", tmp_path / "data", *bucket.flags())
        for number, (secret, is_failing) in enumerate([("revoked", 1), (SECRET, 0)]):
            grants[0]["SecretAccessKey"] = secret

            def has_changed():
                server.append(record(f"s{len(bucket.objects())}-{number}", 0, [gpu_load(1, 1)], close=True))
                return server.metrics()["fleetprof_bucket_failing"] == is_failing

            eventually(has_changed)
        server.stop()


@pytest.mark.parametrize(
    "url, given, code, said",
    [
        ("fleetprof/x", {}, 2, "write s3://NAME/PREFIX or file://DIR"),
        ("s3://key:hidden@fleetprof", {}, 2, "is no bucket"),
        ("s3://fleetprof", {"AWS_PROFILE": "absent"}, 2, "AWS_PROFILE is 'absent'"),
        ("s3://fleetprof", {}, 1, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        ("s3://fleetprof", {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": "hidden"}, 1, "SignatureDoesNotMatch"),
        ("s3://absent", {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}, 1, "NoSuchBucket"),
    ],
)
def test_a_mistake_is_named_at_the_start(variables, tmp_path, url, given, code, said):
    done = run("serve", "--data", tmp_path / "data", "--listen", "127.0.0.1:0", "--bucket", url, env=given, code=code)
    assert said in done.stderr and "hidden" not in done.stderr
