"""Our inert reader against the real torch, on modules that our own writer would never make."""

import json
import subprocess
from pathlib import Path

from interop.coala.installs import EASYFL
from wireproof_protos.coala.models import load_model


def by_torch(action, folder):
    argv = [EASYFL.folder / "env/bin/python", Path(__file__).parent / "programs/modules.py", action, folder]
    return json.loads(subprocess.run(argv, check=True, stdout=subprocess.PIPE).stdout)


def by_us(folder):
    models = {file.name: load_model(file) for file in folder.glob("*.pkl")}
    return {
        name: {"tensors": {key: each.tolist() for key, each in model.tensors.items()}, "frozen": sorted(model.frozen)}
        for name, model in models.items()
    }


def test_we_read_what_torch_reads_and_torch_reads_what_we_overwrite(tmp_path):
    written = by_torch("write", tmp_path)
    assert len(written) == 27
    assert by_us(tmp_path) == written

    for file in tmp_path.glob("*.pkl"):
        model = load_model(file)
        file.write_bytes(model.with_tensors({name: values + 1 for name, values in model.tensors.items()}))

    assert by_torch("read", tmp_path) == by_us(tmp_path) != written
