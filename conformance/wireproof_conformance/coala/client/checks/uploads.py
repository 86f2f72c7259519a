"""One upload for each operation, and what it says."""

from wireproof_conformance.coala.client.checks.marks import evaluates, operates, trains
from wireproof_conformance.coala.client.jobs import Done, Job
from wireproof_conformance.coala.client.session import ClientSession
from wireproof_conformance.coala.patience import QUIET
from wireproof_conformance.engine import MUST, NotRun, Unsupported, expect

MOST_PARTITIONS = 4


def _expect_one_each(session: ClientSession, job: Job) -> None:
    """The second operation gives a late surplus upload of the first the time to show."""
    uploads = []
    for _ in range(2):
        uploads.append(session.perform(job).upload)
        session.mailbox.wait(QUIET / 2)
        uploads += session.mailbox.take_all()
    expect(len(uploads), "The number of uploads after 2 operations").to_be(2)


def other_partition(session: ClientSession) -> Done:
    """An ordinary TRAIN on a second partition."""
    options = session.options
    if len(options.partitions) == 1:
        raise Unsupported("The client has one partition.")
    job = Job(index=0 if options.data_index else 1)
    if options.partitions:
        return session.perform(job)
    with session.trying(otherwise=NotRun(f"The client may have no partition {job.index}.", option="--partition-sizes")):
        return session.perform(job)


def _expect_sizes(session: ClientSession, first: Done, *, test: bool) -> None:
    size, partitions = first.upload.content.data_size, session.options.partitions
    if not partitions:
        expect(size, "data_size", first.exchange).to(size > 0, "a number of samples")
        raise NotRun(f"data_size was {size}, but the true sizes are unknown.", option="--partition-sizes")
    for index, partition in enumerate(partitions[:MOST_PARTITIONS]):
        if samples := partition.test if test else partition.train:
            session.run.transcript.start_exchange()
            upload = session.perform(Job(test=test, index=index)).upload
            expect(upload.content.data_size, f"data_size for data_index {index}").to_be(samples)


@operates(
    "FL-CLI-003",
    MUST,
    "A TEST leads to exactly one PERFORMANCE upload, whether or not a TRAIN came first.",
    consequence="The server waits for the result without limit. With test_all, a TEST is the first operation.",
)
def test_a_test_leads_to_one_upload(session: ClientSession) -> None:
    job, trained_first = Job(test=True), session.used or not session.options.describes_data
    _ = session.test
    _expect_one_each(session, job)
    if trained_first and session.restartable:
        with session.fresh_process():
            session.perform(job)
    _ = session.training
    session.perform(job)


@operates(
    "FL-CLI-002",
    MUST,
    "A TRAIN leads to exactly one PARAMS upload at the configured server address.",
    consequence="The server waits for a missing upload without limit, and counts a second one as another client's. "
    "If no upload came, also check that --server-addr is the address that the client uploads to, and "
    "that the model fits its data.",
)
def test_a_training_leads_to_one_upload(session: ClientSession) -> None:
    _ = session.training
    _expect_one_each(session, Job())


@trains(
    "FL-CLI-004",
    MUST,
    "An upload repeats the operation's task id and round id.",
    consequence="A server that checks these ids drops the upload as stale.",
)
def test_upload_repeats_the_ids(session: ClientSession) -> None:
    def expect_ids(done: Done) -> None:
        for name in ("task_id", "round_id"):
            expect(getattr(done.upload, name), f"{name} of the upload", done.exchange).to_be(
                getattr(done.request.config, name)
            )

    expect_ids(session.training)
    expect_ids(session.perform(Job(task_id="wireproof-second")))
    if session.options.describes_data and "FL-CLI-003" not in session.run.charges:
        expect_ids(session.test)


@trains(
    "FL-CLI-005",
    MUST,
    "client_id is non-empty, constant for one data_index, and differs between partitions.",
    consequence="The server keeps one model for each client_id, so clients that share one overwrite each other.",
)
def test_client_id_names_the_partition(session: ClientSession) -> None:
    name = session.training.upload.client_id
    expect(name, "client_id", session.training.exchange).to(name, "a name")
    expect(session.perform().upload.client_id, "client_id in a later upload for the same data_index").to_be(name)
    if len(session.options.partitions) != 1:
        other = other_partition(session).upload.client_id
        expect(other, "client_id for another data_index").to(other and other != name, f'a name other than "{name}"')


@trains(
    "FL-CLI-006",
    MUST,
    "A PARAMS upload's data_size is the training sample count of the requested partition.",
    consequence="data_size is the client's weight in FedAvg, so the global model is silently wrong.",
)
def test_training_size(session: ClientSession) -> None:
    _expect_sizes(session, session.training, test=False)


@evaluates(
    "FL-CLI-007",
    MUST,
    "A PERFORMANCE upload's data_size is that partition's test sample count.",
    consequence="data_size is the client's weight in the weighted test result, so the reported accuracy is wrong.",
)
def test_test_size(session: ClientSession) -> None:
    _expect_sizes(session, session.test, test=True)
