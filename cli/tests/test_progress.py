"""What a long run says of the time that it has left."""

import pytest
from rich import progress as rich_progress

from wireproof.commands import progress, simulate


@pytest.fixture
def clock(monkeypatch):
    """The bar's own, which the test moves on."""
    now = [0.0]
    monkeypatch.setattr(
        progress,
        "Progress",
        lambda *columns, **options: rich_progress.Progress(*columns, get_time=lambda: now[0], **options),
    )
    return now


def test_a_log_gets_the_time_left_at_the_present_pace(clock, capsys):
    with simulate._watching(duration=600, settle=300) as reached:
        for second in range(1, 81):
            clock[0] = second
            reached(10.0 * second)

    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "[110/600] simulated seconds, about 49 s left"
    assert lines[-1] == "[770/900] simulated seconds, settling, up to about 13 s left"
