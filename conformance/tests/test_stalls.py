"""A target that is slow, or a machine that stalls at the worst moment, changes no verdict."""

import sys
import threading
import time

import psutil
import pytest

import wireproof
from conformance.tests.test_nomad_suite import plugin
from wireproof_conformance.coala.server.training import Training
from wireproof_conformance.nomad.plugin import Plugin
from wireproof_conformance.prophet.peer import Peer
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.scheduling.cast import Cast
from wireproof_reports.model import Status

pytestmark = pytest.mark.thorough


@pytest.fixture
def check(tmp_path):
    def check(suite, *only, **options):
        return wireproof.check(suite, only=list(only), out=tmp_path / "out", **options)[only[0]].status

    return check


@pytest.fixture
def stall(monkeypatch):
    """Calls `pause` before the first call of the method for which `when` holds."""
    due = []

    def stall(owner, name, when, pause):
        method = getattr(owner, name)
        due.append(pause)

        def stalled(*arguments, **options):
            if due and when(*arguments):
                due.clear()
                pause()
            return method(*arguments, **options)

        monkeypatch.setattr(owner, name, stalled)

    yield stall
    assert not due, "the moment for the stall never came"


@pytest.fixture
def freeze_target():
    others, timers = set(psutil.Process().children(recursive=True)), []

    def freeze(seconds):
        for process in set(psutil.Process().children(recursive=True)) - others:
            process.suspend()
            timers.append(threading.Timer(seconds, lambda each=process: each.is_running() and each.resume()))
            timers[-1].start()

    yield freeze
    for timer in timers:
        timer.join()


def played(cast):
    return cast.shards.values()


def test_a_create_event_that_is_read_late_is_not_taken_for_a_repeat(check, stall):
    def is_last_creation(box, _, report):
        return box.session.run.requirement_id == "PRO-RES-005"

    stall(Sandbox, "await_announcement", is_last_creation, lambda: time.sleep(1.5))

    assert check("prophet", "PRO-RES-004", "PRO-RES-005", reference=True, defect="announces-once") is Status.FAILED


def test_a_stalled_server_still_shows_that_it_plans_each_repeat_anew(check, stall, freeze_target):
    stall(Cast, "step", lambda cast: any(len(shard.additions) > 1 for shard in played(cast)), lambda: freeze_target(6))

    assert check("prophet", "PRO-SCH-008", reference=True, defect="plans-each-repeat-anew") is Status.FAILED


@pytest.mark.parametrize("stalled", ["suite", "server"])
@pytest.mark.parametrize(
    ("requirement", "defect", "status"),
    [("PRO-SCH-007", "sends-commands-once", Status.FAILED), ("PRO-SCH-008", None, Status.PASSED)],
)
def test_a_new_plan_for_stores_that_seemed_dead_is_no_repeat(
    check, stall, freeze_target, stalled, requirement, defect, status
):
    pause = time.sleep if stalled == "suite" else freeze_target
    stall(Cast, "step", lambda cast: any(shard.additions for shard in played(cast)), lambda: pause(5))

    assert check("prophet", requirement, reference=True, defect=defect) is status


def test_a_stall_of_the_suite_is_not_held_against_the_server(check, stall):
    stall(Cast, "step", lambda cast: any(shard.report.pending for shard in played(cast)), lambda: time.sleep(7))

    assert check("prophet", "PRO-SCH-005", reference=True) is Status.PASSED


def test_a_heartbeat_is_repeated_for_a_late_registration_however_long_the_first_took(check, monkeypatch):
    register, offer, held = Peer.register, Peer.offer, []

    def offer_then_register(peer, report):
        answer = offer(peer, report)
        if held:
            time.sleep(1.5)
            register(*held.pop())
        return answer

    monkeypatch.setattr(Peer, "register", lambda *arguments: held.append(arguments))
    monkeypatch.setattr(Peer, "offer", offer_then_register)

    assert check("prophet", "PRO-DES-013", reference=True, defect="destroys-split-parent") is Status.FAILED


def test_a_finished_task_that_is_slow_to_start_again_is_seen(check):
    assert check("nomad", "NOM-TASK-030", exec=plugin("restarts-slowly")) is Status.FAILED


def test_statistics_that_come_late_are_judged(check, stall, freeze_target):
    stall(Plugin, "open", lambda _, method, *rest: method.name == "Stats", lambda: freeze_target(9))

    assert check("nomad", "NOM-DEV-008", reference=True, defect="stats-by-index") is Status.FAILED


def test_an_upload_is_early_also_for_a_server_that_was_stalled(check, stall, freeze_target):
    stall(Training, "send", lambda _, request, remark="": "before Operate" in remark, lambda: freeze_target(3))

    assert check("coala-server", "FL-UPL-004", reference=True, defect="misses-early-uploads") is Status.FAILED


def test_a_function_that_is_slow_to_fall_back_to_plaintext_is_seen(check):
    script = """
        case "$* $TLS_SERVER_CERTS_DIR" in *--insecure*|*/tls*) ;; *) sleep 12;; esac
        exec "$0" -m wireproof serve crossplane --defect falls-back-to-plaintext "$@"
    """

    assert check("crossplane", "XFN-TLS-001", exec=["sh", "-c", script, sys.executable], wait=90) is Status.FAILED


@pytest.mark.parametrize("earlier_uploads", [0, 2])
def test_a_stalled_server_is_seen_to_count_a_damaged_upload(check, stall, freeze_target, earlier_uploads):
    remarks = []

    def is_due(_, request, remark=""):
        if remark or remarks:
            remarks.append(remark)
        return len(remarks) > earlier_uploads

    stall(Training, "send", is_due, lambda: freeze_target(5))

    assert check("coala-server", "FL-UPL-009", reference=True, defect="counts-before-decoding") is Status.FAILED


def test_a_round_that_timed_out_in_a_stall_was_not_left_early(stall, tmp_path):
    (tmp_path / "settings.yaml").write_text("server: {rounds: 2, clients_per_round: 3, round_timeout: 4}")

    def before_the_last_upload(training, phase, seconds):
        return phase.is_training and len(phase.uploads) == 2

    stall(Training, "moves_on", before_the_last_upload, lambda: time.sleep(5))
    options = {"reference": True, "settings": tmp_path / "settings.yaml", "out": tmp_path / "out"}

    report = wireproof.check("coala-server", only=["FL-AGG-001", "FL-UPL-002"], **options)

    assert report.having(Status.FAILED) == []
    assert report["FL-AGG-001"].status is Status.INCONCLUSIVE
    assert "round_timeout" in report["FL-AGG-001"].message
