"""Follows a tutorial word for word, in one shell.

A fenced block's language says what it is:

- `sh`: commands. The last one exits with 0, unless the block says `# exits with N`.
- `text`: lines that those commands print, in this order. `...` stands for any text within a line.
- `diff`: a change to a file.
- Any other: a file's content.

The paragraph before a file or a change ends with the file's name, in backticks, and a colon.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

_BLOCK = re.compile(r"(?:`(?P<file>[^`\s]+)`:\n\n)?^```(?P<language>\w*)\n(?P<body>.*?)^```$", re.DOTALL | re.MULTILINE)


@dataclass
class Step:
    commands: str
    output_file: Path
    shown: str = ""

    @property
    def output(self) -> str:
        return self.output_file.read_text()

    def departures(self) -> list[str]:
        promised = re.search(r"# exits with (\d+)", self.commands)
        status = self.output_file.with_suffix(".status").read_text().strip()
        found = [] if status == (promised[1] if promised else "0") else [f"it exited with {status}"]
        printed = [" ".join(line.split()) for line in self.output.splitlines()]
        for line in filter(str.strip, self.shown.splitlines()):
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
            position = next((n for n, each in enumerate(printed) if re.fullmatch(pattern, each)), None)
            if position is None:
                found.append(f"it did not print: {line}")
            else:
                printed = printed[position + 1 :]
        return found


def follow(page: str, environment: Path, scratch: Path) -> list[Step]:
    """With that virtual environment active, in the new folder `scratch/work`."""
    steps: list[Step] = []
    files: dict[str, str] = {}
    script = [f". {shlex.quote(str(environment / 'bin/activate'))}", "mkdir work && cd work"]
    for number, block in enumerate(_BLOCK.finditer(page)):
        name, language, body, kept = block["file"], block["language"], block["body"], scratch / str(number)
        if language == "sh":
            steps.append(Step(body, kept))
            script.append(f"{{\n{body}}} >>../{number} 2>&1; echo $? >../{number}.status")
        elif language == "text":
            steps[-1].shown += body
        else:
            assert name, f"the page does not say which file this is:\n{body}"
            files[name] = _changed(files[name], body) if language == "diff" else body
            kept.write_text(files[name])
            script.append(f"install -D -m 644 ../{number} {shlex.quote(name)}")
    with subprocess.Popen(["bash", "-c", "\n".join(script)], cwd=scratch, start_new_session=True) as shell:
        try:
            shell.wait(1800)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    return steps


def _changed(content: str, diff: str) -> str:
    before, after = ("".join(line[1:] for line in diff.splitlines(True) if line[0] != other) for other in "+-")
    assert content.count(before) == 1, f"the file does not hold these lines once:\n{before}"
    return content.replace(before, after)
