"""Credentials and keys reach no report, baseline or saved failure, wherever the run got them from."""

import base64
import shlex
import sys
import urllib.parse
from pathlib import Path

import pytest
import trustme

from conformance.tests.toy.suite import SUITE as TOY
from wireproof_conformance.engine.runner import check
from wireproof_conformance.engine.secrets import hide_secrets
from wireproof_conformance.nomad.suite import SUITE as NOMAD
from wireproof_protos.plain import Masker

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
