"""No command removes or overwrites a file that wireproof did not write, or that was changed since."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from wireproof.main import main
from wireproof_protos.plumbing.out_folder import RECORD, OutFolder
from wireproof_reports.files import RENDERERS, load_report, write_report

RELEASED = Path(__file__).parent / "samples/out-folders-1"
REPORT = Path(__file__).parents[2] / "reports/tests/samples/report-1.json"
SMALL = "steady-state --set duration=10s --set prophet.shards=3"
FAILING_SWEEP = "sweep chaos --seeds 1 --jobs 1 --defect split-leaves-gap --shrink-runs 0 --out ."


@pytest.fixture
def wireproof(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda number, handler: None)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["wireproof", *arguments.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, capsys.readouterr().err

    return run


def contents():
    return {
        str(path): path.read_text() for path in Path().rglob("*.*") if path.name != RECORD and path.suffix != ".zip"
    }


@pytest.mark.parametrize(
    "command",
    [
        "check crosplane --out .",
        "check coala-tracker --reference --out .",
        f"simulate {SMALL} --out .",
        f"sweep {SMALL} --out .",
        "demo --out .",
        f"report render {REPORT} --out .",
        f"report matrix {REPORT} --out report.md",
        "topology cloud-vm --out report.json",
    ],
)
def test_a_users_own_files_stay(wireproof, command):
    mine = dict.fromkeys([*RENDERERS, "index.html", "summary.json", "trace.jsonl", "transcript.jsonl"], "mine")
    for name, text in mine.items():
        Path(name).write_text(text)

    status, said = wireproof(command)

    assert (status, contents()) == (2, mine)
    assert "wireproof did not write this" in said or "crosplane" in said


def test_a_report_that_was_edited_stays_and_the_others_go(wireproof):
    write_report(load_report(REPORT), Path())
    Path("report.md").write_text(edited := Path("report.md").read_text() + "My notes.")

    status, said = wireproof("check coala-tracker --reference --out .")

    assert (status, contents()) == (2, {"report.md": edited})
    assert "report.md: wireproof did not write this, or it was changed since" in said


@pytest.mark.parametrize("mistake", ["sweep nope.yaml", "sweep chaos --seds 2", "simulate x --sed 3", "simulate"])
def test_a_mistake_leaves_no_passing_junit(wireproof, mistake):
    assert wireproof(f"simulate {SMALL} --out=.")[0] == 0

    assert wireproof(f"{mistake} --out .")[0] == 2
    assert not Path("junit.xml").exists()


@pytest.mark.parametrize("earlier", ["this release", "0.1.0"])
def test_a_sweep_keeps_edited_failures_and_copies(wireproof, earlier):
    if earlier == "0.1.0":
        shutil.copytree(RELEASED / "sweep", ".", dirs_exist_ok=True)
    else:
        assert wireproof(FAILING_SWEEP)[0] == 1
    shutil.copy("failures/1.yaml", "failures/1-keep-this.yaml")
    Path("failures/1.yaml").write_text(Path("failures/1.yaml").read_text() + "description: mine\n")
    mine = {name: text for name, text in contents().items() if name.startswith("failures")}

    assert wireproof(FAILING_SWEEP)[0] == 1

    assert mine.items() <= contents().items()
    assert [failure["file"] for failure in json.loads(contents()["sweep.json"])["failures"]] == ["failures/1-2.yaml"]


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("check", "check coala-tracker --reference --only FL-TRK-001"),
        ("simulate", f"simulate {SMALL}"),
        ("sweep", f"sweep {SMALL} --seeds 1 --jobs 1"),
        ("matrix", f"report matrix {REPORT}"),
    ],
)
def test_a_folder_of_the_first_release_is_taken_over_with_a_copy_of_what_it_held(wireproof, kind, command):
    shutil.copytree(RELEASED / kind, ".", dirs_exist_ok=True)
    before = contents()

    assert [wireproof(f"{command} --out .")[0] for _ in range(2)] == [0, 0]

    assert not before.items() & contents().items()
    [copy] = Path().glob("earlier-reports-*.zip")
    with zipfile.ZipFile(copy) as archive:
        assert {name: archive.read(name).decode() for name in archive.namelist()} == before


def test_a_file_is_replaced_for_as_long_as_it_is_ours(tmp_path):
    folder = OutFolder(tmp_path)
    for text in ("first", "second"):
        folder.write({"a.json": text})
    assert (folder.free_name("a.json"), len((tmp_path / RECORD).read_text().splitlines())) == ("a.json", 1)

    (tmp_path / "a.json").write_text("first")

    assert folder.free_name("a.json") == "a-2.json"
