"""The suite's declaration."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

from wireproof_conformance.engine import Run, Suite, reference_command
from wireproof_conformance.engine.judging.judge import selected_ids
from wireproof_conformance.prophet.options import ProphetOptions
from wireproof_conformance.prophet.session import ProphetSession

REFERENCE_SETTINGS = Path(__file__).parent / "reference-settings.yaml"


@contextlib.contextmanager
def _reference(options: ProphetOptions) -> Iterator[ProphetOptions]:
    settings = options.settings or REFERENCE_SETTINGS
    flags = ("--address", "{address}", "--settings", str(settings), "--adapter", options.adapter or "protobuf")
    follower = reference_command("prophet", *flags, "--follower-of", "{leader}", defect=options.defect)
    yield dataclasses.replace(
        options,
        command=reference_command("prophet", *flags, "--state-dir", "{dir}", defect=options.defect),
        settings=settings,
        hazards=True,
        follower_command=None if options.follower else options.follower_command or follower,
        step_down=options.step_down or "sh -c 'kill -USR1 {pid}'",
    )


def _session(run: Run) -> ProphetSession:
    selected = selected_ids(SUITE, run.options)
    return ProphetSession(run, [requirement for requirement in SUITE.catalogue if requirement.id in selected])


SUITE: Suite = Suite(
    name="prophet",
    title="MatrixCube Prophet v0.3.0",
    scope="Covers the protocol of one leader and the safety of its commands, not elections or how well it balances.",
    areas={
        "PRO-FRM": "Framing",
        "PRO-CON": "Connections",
        "PRO-ID": "Ids",
        "PRO-STO": "Stores",
        "PRO-HB": "Shard heartbeats",
        "PRO-WAT": "Watchers",
        "PRO-SPL": "Splits",
        "PRO-DES": "Destroying",
        "PRO-RES": "Creating and removing",
        "PRO-RUL": "Placement rules",
        "PRO-JOB": "Jobs",
        "PRO-GRP": "Schedule groups",
        "PRO-SCH": "Scheduling",
        "PRO-PER": "Persistence",
        "PRO-ROB": "Robustness",
    },
    # A missing request fails the first check that sends it, so each is first sent by the check that is about it.
    checks=tuple(
        f"wireproof_conformance.prophet.checks.{module}"
        for module in (
            "framing",
            "ids",
            "stores",
            "subscribing",
            "store_heartbeats",
            "heartbeats",
            "events",
            "epochs",
            "destroying",
            "splits",
            "rules",
            "creating",
            "removing",
            "jobs",
            "groups",
            "connections",
            "commands",
            "placement",
            "announcements",
            "restarts",
            "leadership",
            "robustness",
        )
    ),
    session=_session,
    options=ProphetOptions,
    fixtures=("wireproof_conformance.prophet.fixtures",),
    reference=_reference,
)
