"""Finds the one requirement to blame when an undisturbed run does not reach its end."""

from wireproof_conformance.coala.options import SHAPE_OPTION
from wireproof_conformance.coala.server import knowledge as keys
from wireproof_conformance.coala.server.options import ServerOptions
from wireproof_conformance.coala.server.survey import Survey
from wireproof_conformance.coala.server.training import LONGEST_RUN, MOST_ROUNDS
from wireproof_conformance.engine import Failed, Inconclusive, NotRun, TargetLost
from wireproof_conformance.engine.authoring.outcomes import Outcome


def diagnose(survey: Survey, trouble: Failed | None, options: ServerOptions, varied_by: str) -> None:
    """`varied_by` is the check that asked for these settings, unless they are the server's usual ones."""
    training = survey.training
    if trouble is None:
        answered_ok = training.reply is not None and training.reply.ok
        if training.trainings and (answered_ok or training.reached_its_end):
            return
        trouble = training.ended_too_soon()
    if trouble.exchange is None:
        trouble.exchange = training.exchange
    excuse = None if isinstance(trouble, TargetLost) else _excuse(survey, options)
    survey.obstacle, survey.culprit = excuse or trouble, _culprit(survey, varied_by)


def _excuse(survey: Survey, options: ServerOptions) -> Outcome | None:
    """A reason that lies in how the suite was called."""
    training, reply = survey.training, survey.training.reply
    if reply is None or reply.ok:
        return None
    if not training.phases and training.is_refused_as_busy and options.address:
        return Inconclusive("The server is busy with another run, or wedged by one. Restart it.")
    may_track = survey.knowledge.get(keys.SERVER_TRACK) is not False and not options.tracker_addr
    if not training.phases and may_track and "unavailable" in str(reply).lower():
        return Inconclusive(f"Run failed as if the server cannot reach its tracker: {reply}", option="--tracker-addr")
    may_run_it = survey.knowledge.get(keys.TEST_MODE) != keys.IN_CLIENT and not training.tests
    if may_run_it and not options.describes_data and (training.phases or survey.knowledge.get(keys.TEST_ALL)):
        # Any other failure may be the server's own, which must not pass for a missing option.
        outcome = NotRun if reply.speaks_of_a_misfit else Inconclusive
        return outcome(f"Run failed, perhaps as the model does not fit the server's data: {reply}", option=SHAPE_OPTION)
    return None


def _culprit(survey: Survey, varied_by: str) -> str:
    training, per_round = survey.training, survey.knowledge.stated.get(keys.PER_ROUND)
    if not training.phases:
        return varied_by or "FL-RUN-001"
    last = training.phases[-1]
    if last.round_number > MOST_ROUNDS and not 0 < survey.knowledge.stated.get(keys.ROUNDS, 0) <= LONGEST_RUN:
        return "FL-STOP-002" if training.stopped else "FL-STOP-001"
    if not last.is_training and training.reply is None:
        return varied_by if varied_by in ("FL-TEST-006", "FL-TEST-007") else "FL-TEST-002"
    if varied_by:
        return varied_by
    if last.is_training:
        chosen = len(set(last.positions))
        if chosen < len(last.positions) or (per_round and chosen != min(per_round, len(training.roster))):
            return "FL-SEL-001"
        if len({(each.key, each.request.config.task_id) for each in last.operations}) > 1:
            return "FL-OPS-002"
        if chosen == len(training.roster) and training.reply is None:
            return "FL-SEL-002"
    return "FL-RUN-003"
