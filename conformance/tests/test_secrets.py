"""Credentials and keys reach no report, baseline or saved failure, wherever the run got them from."""

import base64
import json
import re
import shlex
import shutil
import sys
import urllib.parse
from pathlib import Path

import pytest
import trustme

from conformance.tests.crossplane_functions import serving, write_example
from conformance.tests.toy.suite import SUITE as TOY
from wireproof_conformance.crossplane.suite import SUITE as CROSSPLANE
from wireproof_conformance.engine.options.secrets import hide_secrets
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.nomad.suite import SUITE as NOMAD
from wireproof_protos.errors import InputError
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.plumbing.masking import Masker

SECRET = "s3cr3t/of the+day-0123456789"


def written():
    return "".join(path.read_text() for path in Path().rglob("*.*") if path.name not in ("config.yaml", "key.pem"))


def test_what_a_target_prints_of_its_flags_environment_and_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DEPLOY_TOKEN", "from-the-environment")
    trustme.CA().private_key_pem.write_to_path("key.pem")
    server = shlex.join([sys.executable, "-S", str(Path(__file__).parent / "toy/server.py")])
    script = f'echo "$DEPLOY_TOKEN" "$@"; cat key.pem; exec {server} "$@" no-set'
    flags = ["--password=from-a-flag", "--api-key", "from-the-next-word", "pg://me:from-a-url@db", "--key-file", "kept"]
    command = shlex.join(["sh", "-c", script, "sh", "{port}", "{dir}", *flags])

    report = check(TOY, TOY.options(command=command, baseline=Path("baseline.yaml"), update_baseline=True))

    assert report.logs[0].output.count("[redacted]") == 5
    assert "--key-file kept" in report.logs[0].output
    assert "from-" not in written()
    assert Path("key.pem").read_text().splitlines()[1] not in written()


@pytest.mark.parametrize(
    ("name", "value", "logged"),
    [
        ("DATABASE_URL", "postgres://app:from-the-url@db/app", "from-the-url"),
        ("STRIPE_KEY", "from-stripe", "from-stripe"),
        ("TOKEN", "from-7c", "from-7c"),
        ("GOOGLE_CREDENTIALS", '{"type": "user", "nested": {"code": "from-a-field"}}', "from-a-field"),
        ("WHATEVER", "from-any-variable", "from-any-variable"),
        ("SETTINGS", '{"code": "from-any-field"}', "from-any-field"),
    ],
)
def test_no_variable_shows_in_what_a_target_printed(tmp_path, monkeypatch, name, value, logged):
    monkeypatch.setenv(name, value)
    (script := tmp_path / "target").write_text(f"echo using {logged} now; exit 1")

    with pytest.raises(InputError, match=r"It printed: using \[redacted\] now"):
        check(TOY, TOY.options(command=f"sh {script} {{port}}", out=tmp_path))


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("--header 'Authorization: Bearer from-here'", "--header 'Authorization: Bearer [redacted]'"),
        ("-H 'X-Team: from-here'", "-H 'X-Team: [redacted]'"),
        ("DB_PASS=from-here LOG_LEVEL=debug", "DB_PASS=[redacted] LOG_LEVEL=debug"),
        ("DB_PASS=X --pw Y", "DB_PASS=[redacted] --pw [redacted]"),
        ("SOMETHING=fr0mHere9aB3x", "SOMETHING=[redacted]"),
        ("sh -c 'env DB_PASS=\"from here\" go'", "sh -c 'env DB_PASS=\"[redacted]\" go'"),
        ("--db 'host=db password=from-here'", "--db 'host=db password=[redacted]'"),
        (
            "--tls-key-file key.pem --auth none --listen={address}",
            "--tls-key-file key.pem --auth none --listen={address}",
        ),
    ],
)
def test_secrets_are_found_in_a_command(words, shown):
    hide_secrets(masker := Masker(), TOY.options(command=f"env {words}"))

    assert masker.text(words) == shown
    assert "from-here" not in masker.text("it says from-here") or "from-here" not in words


def test_no_output_has_the_secrets_of_an_xr_or_those_that_a_function_makes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = {
        "url": "postgres://app:from-a-url@db/app",
        "odbc": "Server=db;User Id=app;Password=from-odbc;",
        "env": [{"name": "DB_PASSWORD", "value": "from-env"}, {"name": "REGION", "value": "stays-visible"}],
        "webhookSecret": "from-a-hook",
        "password": 73915528461,
    }
    folder = write_example(tmp_path / "inputs")
    (folder / "xr.yaml").write_text(f"{(folder / 'xr.yaml').read_text()}spec: {json.dumps(spec)}")

    def blurt(request, response):
        words = "from-a-url from-odbc from-env from-a-hook 73915528461 7.3915528461e+10"
        response.results.add(severity=pb.SEVERITY_WARNING, message=words)
        response.meta.tag = words
        response.desired.resources["db"].resource.update({"adminPassword": "from-the-function", "pin": 73915528461})

    with serving(blurt) as address:
        files = {name: folder / f"{name}.yaml" for name in ("xr", "composition")}
        report = check(CROSSPLANE, CROSSPLANE.options(address=address, only=["XFN-TAG-001"], **files))

    shutil.rmtree(folder)
    assert report["XFN-TAG-001"].failure.saved_as
    assert re.findall(r"from-\w+|3915528461", written()) == []
    assert "stays-visible" in written()


@pytest.mark.parametrize(
    "text",
    ['{"password": "{{ .password }}"}', "postgres://%s:%s@%s", "token=make_token(x)", "The token: a tag", "sort_key=a"],
)
def test_templates_and_ordinary_words_stay(text):
    assert Masker().text(text) == text


def test_a_password_in_a_plugins_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text("vendor: from-the-config\n# The token is from-the-config\n")
    monkeypatch.setenv("VENDOR_SECRET", "from-the-config")
    gate = {"baseline": Path("baseline.yaml"), "update_baseline": True, "only": ["NOM-CFG-006"]}

    options = NOMAD.options(reference=True, defect="numbers-are-never-strings", config=Path("config.yaml"), **gate)
    report = check(NOMAD, options)

    assert report["NOM-CFG-006"].status == "failed"
    assert "from-the-config" not in written()


@pytest.mark.parametrize(
    "text",
    [
        "auth: {password: %s}",
        "items: [{accessToken: %s}]",
        "{kind: Secret, stringData: {anything: %s}}",
        f"{{kind: Secret, data: {{anything: {base64.b64encode(SECRET.encode()).decode()}}}}} # %s",
    ],
)
def test_secrets_are_found_in_files(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text % SECRET + "\n---\n{secret: its-name, passwordRef: {name: its-name}}")

    hide_secrets(masker := Masker(), NOMAD.options(config=tmp_path / "config.yaml"))

    assert masker.text(f"{SECRET} its-name") == "[redacted] its-name"


@pytest.mark.parametrize(
    "spelling",
    [
        SECRET[:20],
        SECRET.encode().hex(),
        urllib.parse.quote(SECRET, safe=""),
        *(base64.b64encode(f"{user}:{SECRET}".encode()).decode() for user in ("a", "ab", "abc")),
    ],
)
def test_a_secret_is_masked_when_cut_off_or_encoded(spelling):
    (masker := Masker()).hide(SECRET.encode())

    masked = masker.text(f"<{spelling}>")

    assert "[redacted]" in masked
    assert len(masked) <= len("<[redacted]>") + 12


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ('{"password": "%s", "token": ""}', r"a\"bc"),
        (r'"{\"password\": \"%s\"}"', "abc"),
        ("{'password': '%s'}", "abc"),
        ("map[password:%s user:me]", "abc"),
        ("db:\n  password: %s\n  user: me", "abc"),
        ("me:%s@tcp(db:3306)/app", "abc"),
        ("mongodb://me:%s@db/app", "a@bc"),
        ("pg://me:%s@db", "%40bc"),
        ("https://store/file?sig=%s&sp=r", "abc"),
        ("Pwd=%s;Uid=me", "{a;bc}"),
        ("password=%s", "$abc"),
    ],
)
def test_a_secret_that_nobody_announced_is_known_by_what_stands_around_it(text, secret):
    assert Masker().text(text % secret) == text % "[redacted]"
