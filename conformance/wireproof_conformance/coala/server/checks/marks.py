"""What the server's checks have in common."""

from functools import partial

from wireproof_conformance.engine import Impact, requirement

# Every run leaves something behind, if only a saved model or a row at the tracker.
reads_a_run = partial(requirement, impact=Impact.STATEFUL)
"""The check judges the undisturbed run."""

has_own_run = partial(requirement, impact=Impact.STATEFUL, needs=("FL-RUN-006",), slow=True)
"""The check compares a run of its own with the undisturbed one."""
