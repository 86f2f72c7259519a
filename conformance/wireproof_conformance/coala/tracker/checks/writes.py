"""What the tracker accepts and keeps."""

from wireproof_conformance.coala.metrics import expect_fields, scalar_fields
from wireproof_conformance.coala.tracker.session import NOT_JSON, TrackerSession
from wireproof_conformance.coala.tracker.views import Views, cost, if_working, trusted_reads
from wireproof_conformance.engine import MAY, MUST, SHOULD, Impact, expect, requirement
from wireproof_protos.pb import coala as pb

WRITES = Impact.STATEFUL
STORES = ("FL-TRK-004",)


@requirement(
    "FL-TRK-001",
    MUST,
    "TrackTaskMetric with JSON configuration answers SC_OK.",
    impact=WRITES,
    consequence="A tracking server begins every run with this call.",
)
def test_task_is_registered(session: TrackerSession) -> None:
    session.register(session.unknown_task()).expect()


@requirement("FL-TRK-002", MAY, "A configuration or extra that is not JSON is refused.", impact=WRITES, last=True)
def test_text_that_is_not_json_is_refused(session: TrackerSession) -> None:
    task_id, inventor = session.new_task(), session.inventor()
    of_round, of_client = inventor.round_metric(task_id, 0), inventor.client_metric(task_id, 0, "a")
    of_round.extra = of_client.extra = NOT_JSON
    replies = session.register(session.unknown_task(), NOT_JSON), session.write_round(of_round)
    for reply in (*replies, session.write_clients(of_client)):
        if not reply.refused:
            raise reply.failure("a refusal")


@requirement(
    "FL-TRK-003",
    MUST,
    "Registering a task id again does not end in a gRPC error.",
    impact=WRITES,
    consequence="A server registers the same id in every run, and a gRPC error there wedges it.",
)
def test_task_can_be_registered_again(session: TrackerSession) -> None:
    reply = session.register(session.new_task())
    if reply.message is None:
        raise reply.failure("gRPC OK, with any status", to="the second TrackTaskMetric")


@requirement(
    "FL-TRK-004",
    MUST,
    "A round metric answered SC_OK shows in later reads.",
    impact=WRITES,
    consequence="The server believes that the metric is kept, and has no other copy.",
)
def test_round_metric_is_kept(session: TrackerSession) -> None:
    trusted_reads(session)


@requirement(
    "FL-TRK-009",
    MUST,
    "Reads never mix in another task's rows.",
    needs=STORES,
    impact=WRITES,
    consequence="One experiment's results are reported as another's.",
)
def test_tasks_are_kept_apart(session: TrackerSession) -> None:
    inventor, ours = session.inventor(), session.new_task()
    # One id that ours starts, and one that starts ours, for lookups that match by prefix.
    others = [f"{ours}-0-0", ours]
    ours = f"{ours}-0"
    session.register(ours)
    session.register(others[0])
    own = inventor.round_metric(ours, 0)
    session.store_rounds(own)
    before = Views.of(session, ours)
    session.store_rounds(*(inventor.round_metric(other, 0) for other in others))
    after = Views.of(session, ours)
    if after != before:
        raise after.failure(f"of {ours} after writes to other tasks", f"still {cost(own):g}")
    batch = [inventor.client_metric(task_id, 0, f"of-{task_id}") for task_id in (ours, *others)]
    if if_working(lambda: session.write_clients(*batch)) and (
        rows := if_working(lambda: session.read_clients(ours, 0))
    ):
        foreign = [row.client_id for row in rows.message.metrics if row.client_id != batch[0].client_id]
        expect(foreign, f"The clients of other tasks in GetClientMetrics for {ours}").to_be([])


def _write_twice(session: TrackerSession) -> tuple[pb.RoundMetric, pb.RoundMetric, Views]:
    trusted = trusted_reads(session)
    session.run.transcript.start_exchange()
    inventor, task_id = session.inventor(), session.new_task()
    first, second = inventor.round_metric(task_id, 0), inventor.round_metric(task_id, 0)
    second.train_time = first.train_time + 100
    session.store_rounds(first)
    session.write_round(second)
    totals = Views.of(session, task_id).totals
    return first, second, Views({read: total for read, total in totals.items() if read in trusted})


def _write_client_twice(session: TrackerSession) -> tuple[pb.ClientMetric, list[pb.ClientMetric]] | None:
    """The first version and the rows, unless client metrics cannot be read back."""
    inventor, task_id = session.inventor(), session.new_task()
    first = inventor.client_metric(task_id, 0, "a")
    once = if_working(lambda: session.write_clients(first)) and if_working(lambda: session.read_clients(task_id, 0))
    if not once or [row.train_time for row in once.message.metrics] != [first.train_time]:
        return None
    session.write_clients(inventor.client_metric(task_id, 0, "a"))
    return first, session.client_rows(task_id, 0)


@requirement(
    "FL-TRK-010",
    MUST,
    "Writing a metric twice for the same task, round and client leaves one row.",
    needs=STORES,
    impact=WRITES,
    consequence="A repeated run or a retried call is counted twice in every total.",
)
def test_repeat_leaves_one_row(session: TrackerSession) -> None:
    first, second, views = _write_twice(session)
    if not views.totals or len(views.showing(first, second)) < len(views.totals):
        raise views.failure("of a round that was written twice", f"{cost(first):g} or {cost(second):g}")
    if client := _write_client_twice(session):
        expect(len(client[1]), "The number of rows of a client that was written twice").to_be(1)


@requirement(
    "FL-TRK-011",
    SHOULD,
    "If a metric is written twice for the same task, round and client, the first is kept.",
    needs=("FL-TRK-010",),
    impact=WRITES,
    consequence="A second run with the same task id overwrites the results of the first.",
)
def test_first_write_is_kept(session: TrackerSession) -> None:
    first, _, views = _write_twice(session)
    if not views.totals or len(views.showing(first)) < len(views.totals):
        raise views.failure("of a round that was written twice", f"{cost(first):g}, as first written")
    if client := _write_client_twice(session):
        times = [row.train_time for row in client[1]]
        expect(times, "train_time of a client that was written twice").to_be([client[0].train_time])


@requirement(
    "FL-TRK-012",
    MUST,
    "A write that was not stored, other than a repeat, is not answered SC_OK.",
    impact=WRITES,
    consequence="The metric is lost and nobody is told.",
)
def test_lost_write_is_not_acknowledged(session: TrackerSession) -> None:
    inventor, task_id = session.inventor(), session.new_task()
    metric = inventor.round_metric(task_id, 0)
    if session.write_round(metric).ok and not any((views := Views.of(session, task_id)).totals.values()):
        raise views.failure("of a round that was answered SC_OK", f"{cost(metric):g}")
    session.run.remark = ""
    session.store_clients(inventor.client_metric(task_id, 0, "old"))
    if session.write_clients(*(inventor.client_metric(task_id, 0, name) for name in ("old", "new"))).ok:
        stored = [row.client_id for row in session.client_rows(task_id, 0)]
        subject = "The clients stored after a batch with one repeated and one new key was answered SC_OK"
        expect(stored, subject).to("new" in stored, '"new" among them')


def _expect_accepted(session: TrackerSession, task_id: str, round_id: int, what: str) -> None:
    inventor = session.inventor()
    session.store_rounds(inventor.round_metric(session.new_task(), 0))
    session.write_round(inventor.round_metric(task_id, round_id)).expect(to=f"a round metric for {what}")
    session.write_clients(inventor.client_metric(task_id, round_id, "a")).expect(to=f"a client metric for {what}")


@requirement(
    "FL-TRK-013",
    SHOULD,
    "Metrics for an unregistered task are accepted.",
    impact=WRITES,
    consequence="If the call that registers a task is lost, so are all of its metrics.",
)
def test_unregistered_task(session: TrackerSession) -> None:
    _expect_accepted(session, session.unknown_task(), 0, "an unregistered task")


@requirement(
    "FL-TRK-022",
    MUST,
    "Metrics for round -1 are accepted.",
    impact=WRITES,
    consequence="With test_all, the result of the test before training is lost.",
)
def test_round_minus_one(session: TrackerSession) -> None:
    _expect_accepted(session, session.new_task(), -1, "round -1")


@requirement(
    "FL-TRK-014",
    SHOULD,
    "TrackClientMetric with an empty batch answers SC_OK.",
    consequence="A round in which no client sent a metric looks like a failure.",
)
def test_empty_batch(session: TrackerSession) -> None:
    session.write_clients().expect()


def _only_row(session: TrackerSession, task_id: str) -> pb.ClientMetric:
    rows: list[pb.ClientMetric] = session.client_rows(task_id, 0)
    expect([row.client_id for row in rows], "The clients stored").to_be(["a"])
    return rows[0]


@requirement(
    "FL-TRK-016",
    SHOULD,
    "TrackClientTrainMetric creates a client row holding its times and sizes under the same names.",
    impact=WRITES,
    consequence="The client's training metrics are lost, or stored in the wrong fields.",
)
def test_train_metric_creates_a_row(session: TrackerSession) -> None:
    task_id = session.new_task()
    request = pb.TrackClientTrainMetricRequest(task_id=task_id, client_id="a", train_loss=[0.75, 0.5])
    session.inventor().fill(request)
    session.call("TrackClientTrainMetric", request).expect()
    expect_fields(_only_row(session, task_id), request, "the row", scalar_fields(request))


@requirement(
    "FL-TRK-017",
    SHOULD,
    "TrackClientTestMetric adds its fields to the row from TrackClientTrainMetric, and keeps the training fields.",
    impact=WRITES,
    consequence="The client's test metrics are lost, or overwrite its training metrics.",
)
def test_test_metric_completes_the_row(session: TrackerSession) -> None:
    inventor, task_id = session.inventor(), session.new_task()
    trained = pb.ClientMetric(task_id=task_id, client_id="a")
    inventor.fill(trained, prefix="train")
    inventor.add_epochs(trained)
    session.store_clients(trained)
    request = pb.TrackClientTestMetricRequest(task_id=task_id, client_id="a", test_metric=inventor.results())
    inventor.fill(request)
    session.call("TrackClientTestMetric", request).expect()
    row = _only_row(session, task_id)
    expect_fields(row, request, "the row", ["test_metric", *scalar_fields(request)])
    training_fields = [name for name in scalar_fields(trained) if name.startswith("train")]
    expect_fields(row, trained, "the row", ["train_metric", *training_fields])
