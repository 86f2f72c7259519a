"""What the client's checks have in common."""

from functools import partial

from wireproof_conformance.engine import Impact, requirement

# A real client keeps the first architecture and partition that it is given.
operates = partial(requirement, impact=Impact.STATEFUL)
trains = partial(operates, needs=("FL-CLI-002",))
evaluates = partial(operates, needs=("FL-CLI-003",))
