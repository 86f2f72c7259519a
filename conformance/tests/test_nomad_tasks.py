"""The suite on drivers that run tasks, and on ones that cannot. The reference host and driver with real processes."""

import os
import shlex
import signal
import stat
import sys
import tempfile
from functools import partial
from pathlib import Path

import psutil
import pytest

from conformance.tests.test_nomad_suite import plugin
from wireproof_conformance.engine import reference_command
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.sockets import wait_for
from wireproof_conformance.nomad.suite import SUITE
from wireproof_conformance.nomad.tasks.harmless import WORD, changes, left_alone
from wireproof_conformance.nomad.tasks.probe import Probe
from wireproof_protos.errors import InputError
from wireproof_protos.nomad import specs
from wireproof_protos.nomad.config import encode_config
from wireproof_protos.nomad.schema import read_schema
from wireproof_protos.nomad.specs import attr, object_
from wireproof_reports.model import Status, Verdict

SECRET = "hunter2-correct-horse"


@pytest.fixture
def scratch(monkeypatch):
    """The temporary folder of all that a test starts. Nothing may be left in it, or running with it."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)
        assert wait_for(lambda: not processes_in(folder), 30), processes_in(folder)
        assert list(Path(folder).iterdir()) == []


def processes_in(folder):
    found = []
    for process in psutil.process_iter(["cwd", "environ", "cmdline"]):
        places = (process.info["cwd"], (process.info["environ"] or {}).get("TMPDIR"))
        found += [process.info["cmdline"]] * any(str(place).startswith(folder) for place in places)
    return found


@pytest.fixture
def run(tmp_path, scratch):
    def run(command, *only, **options):
        for name, text in options.pop("files", {}).items():
            options[name.partition(".")[0]] = tmp_path / name
            (tmp_path / name).write_text(text)
        return check(SUITE, SUITE.options(command=command, only=list(only), out=tmp_path / "out", **options))

    return run


@pytest.mark.waits
def test_the_reference_driver_passes_every_check_of_tasks_and_leaves_nothing(run):
    report = run(None, "NOM-TASK-*", reference=True, driver=True)

    unjudged = {"NOM-TASK-013"} if len(os.sched_getaffinity(0)) == 1 else set()
    assert {each.id for each in report.results if "TASK" in each.id and each.status is not Status.PASSED} == unjudged


def test_a_driver_does_not_inherit_the_signals_that_nohup_ignores(run, tmp_path, request):
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        request.addfinalizer(partial(signal.signal, number, signal.signal(number, signal.SIG_IGN)))
    script = f'grep SigIgn /proc/self/status >> {tmp_path}/ignored; trap "" HUP; exec "$@"'
    driver = [sys.executable, "-m", "wireproof", "serve", "nomad", "--driver"]

    report = run(shlex.join(["sh", "-c", script, "sh", *driver]), "NOM-TASK-035")

    assert {int(mask, 16) & 0b111 for mask in (tmp_path / "ignored").read_text().split()[1::2]} == {0}
    assert report["NOM-TASK-035"].status is Status.PASSED
    assert signal.getsignal(signal.SIGHUP) is signal.SIG_IGN


@pytest.mark.parametrize(
    ("name", "option", "words"),
    [
        ("needs-an-image", "--task", "no `command` and `args`"),
        ("has-no-daemon", "--config", "undetected here: no daemon"),
        ("needs-root", "--task", "it takes root"),
        ("runs-modules", "--task", "is no module"),
    ],
)
def test_a_driver_that_cannot_run_a_task_here_passes_the_gate(run, name, option, words):
    report = run(plugin(name), "NOM-TASK-*", timeout=10 if name == "runs-modules" else None)

    assert (report.verdict, report.gate.passed) == (Verdict.PARTIAL, True)
    assert not report.having(Status.FAILED, Status.INCONCLUSIVE)
    assert (report["NOM-TASK-040"].status, report["NOM-TASK-040"].option) == (Status.NOT_RUN, option)
    assert words in report["NOM-TASK-003"].message


def test_an_agent_file_and_a_job_give_their_blocks_and_none_of_their_secrets(run, tmp_path):
    agent = f"""
    server {{ encrypt = "gossip-{SECRET}" }}
    plugin "docker" {{ config {{ allow_privileged = true }} }}
    plugin "nomad-driver-wireproof" {{ config {{ vendor = "acme" }} }}
    """
    job = f"""
    job "j" {{
      task "first" {{ driver = "docker" }}
      group "g" {{
        task "second" {{
          driver = "wireproof"
          config {{
            image    = "${{NOMAD_TASK_NAME}}"
            password = "{SECRET}"
            ports    = ["http"]
            run      = "{{script}}"
          }}
        }}
      }}
    }}
    """

    report = run(plugin("needs-an-image"), "NOM-TASK-00[39]", files={"config.hcl": agent, "task.nomad": job})

    assert (report["NOM-TASK-003"].status, report["NOM-TASK-009"].status) == (Status.PASSED, Status.FAILED)
    assert (report.facts["config"], report.facts["tasks"]) == ("from --config", "from --task")
    [saved] = (tmp_path / "out/failures").iterdir()
    assert '"inputs": {}' in saved.read_text()
    written = "".join(path.read_text() for path in (tmp_path / "out").rglob("*.*"))
    assert SECRET not in written
    assert SECRET.encode().hex() not in written


def test_a_task_that_does_not_fit_is_the_mistake_of_the_user(run):
    with pytest.raises(InputError, match=r"task\.hcl:3: work_dri: .*Did you mean work_dir"):
        run(plugin("driver"), "NOM-TASK-003", files={"task.hcl": 'config {\n nice = 1\n work_dri = "x"\n}'})


def test_no_made_up_value_reaches_for_the_host():
    strings = ("image", "network_mode", "user", "chroot", "entrypoint", "hostname")
    schema = read_schema(
        object_(
            **{name: attr("string") for name in strings},
            **{name: attr("bool") for name in ("privileged", "escape", "tty")},
            **{name: attr("number") for name in ("http", "port_limit", "pids_limit")},
            **{name: attr("list(string)") for name in ("volumes", "devices", "cap_add")},
            mount=specs.block_list(object_(target=attr("string"))),
            logging=specs.block(object_(driver=attr("string"), everything=attr("bool"), server=attr("string"))),
        )
    )

    made_up = changes(schema, {"hostname": "mine"})

    assert sorted(made_up, key=lambda change: change[0]) == [
        ("entrypoint", WORD),
        ("logging", {"driver": WORD}),
        *(("pids_limit", number) for number in (1, 0, -1, 0.1)),
        *(("tty", flag) for flag in (True, False)),
    ]
    assert all(encode_config(schema, dict([change])) for change in made_up)
    assert len(left_alone(schema, {"hostname": "mine"})) == 12


def test_by_hand_the_driver_runs_tasks_only_behind_a_socket_of_its_owner(run, tmp_path, scratch):
    commands = [
        reference_command("nomad", "--driver", f"--address={each}") for each in ("127.0.0.1:0", f"unix:{scratch}/s")
    ]
    servers = [Process(shlex.split(command)) for command in commands]
    try:
        addresses = [server.first_line(60).decode().split()[-1] for server in servers]
        mode = stat.S_IMODE((scratch / "s").stat().st_mode)
        on_tcp, on_a_file = (
            run(None, "NOM-TASK-003", address=each, disposable=True)["NOM-TASK-003"] for each in addresses
        )
    finally:
        for server in servers:
            server.stop(30)

    assert (on_tcp.status, on_a_file.status, mode) == (Status.NOT_RUN, Status.PASSED, 0o600)
    assert "only behind a socket file" in on_tcp.message


HOST = """
import sys
from wireproof_protos.nomad.presets import PRESETS
from wireproof_reference.nomad.host.driver import run_tasks
from wireproof_reference.nomad.host.tasks import TaskSpec
folder, script, *driver = sys.argv[1:]
task = TaskSpec("a", {"command": "/bin/sh", "args": ["-c", script]})
run_tasks([task], folder, PRESETS["cloud-vm"], driver, on_change=lambda it: print(it.state, it.detail, flush=True))
"""


@pytest.mark.waits
def test_a_real_task_outlives_its_host_and_then_its_driver(tmp_path, scratch):
    probe, driver = Probe(tmp_path / "probe", 120), shlex.split(reference_command("nomad", "--driver"))
    argv = [sys.executable, "-c", HOST, str(tmp_path / "allocs"), probe.script, *driver]
    hosts = [Process(argv)]
    try:
        assert hosts[0].first_line(120) == b"running \n"
        [first] = [each for each in psutil.Process(hosts[0].pid).children() if "serve" in each.cmdline()]
        hosts[0].stop(grace=0)
        probe.ask("print", "meanwhile")
        hosts.append(Process(argv))
        assert hosts[1].first_line(120) == b"recovered \n"
        first.send_signal(signal.SIGKILL)
        assert wait_for(lambda: hosts[1].raw_output.count("recovered") == 2, 120)
        probe.exit(7)
        assert hosts[1].wait(120) == 0
    finally:
        probe.close()
        for host in hosts:
            host.stop()

    assert hosts[1].raw_output.endswith("failed exit code 7\n")
    assert len(probe.pids) == 1
    assert (tmp_path / "allocs/a/alloc/logs/task.stderr.0").read_text() == "meanwhile-stderr\n"
