"""Holds what WaitTask says against how a task really ended."""

from wireproof_conformance.engine import Failed, show
from wireproof_conformance.nomad.plugin import Answer
from wireproof_conformance.nomad.tasks.consequences import FALSE_OUTCOME

KILLED = -9


def described(waited: Answer) -> str:
    return show(waited.message) if waited.ok else waited.text


def expect_outcome(waited: Answer, status: int | None, subject: str) -> None:
    """`status` is the exit code, KILLED, or None where a driver cannot be expected to know it."""
    result, in_words = waited.message.result if waited.ok else None, not waited.ok or bool(waited.message.err)
    failed = in_words or bool(result and (result.exit_code or result.signal))
    if status == 0 and failed:
        expected = "exit code 0, and no signal or error"
    elif status == KILLED and not failed:
        expected = "a signal, an error or an exit code other than 0"
    elif status and status != KILLED and not in_words and result and result.exit_code != status:
        expected = f"exit code {status}"
    else:
        return
    raise Failed(subject, expected=expected, received=described(waited), consequence=FALSE_OUTCOME)
