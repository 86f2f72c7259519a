"""Compile the .proto files beside this script into wireproof_protos/pb.

Run it as `tox -e generate`, which pins the compiler. With --check it writes nothing and fails if
the committed files are stale.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = Path(__file__).resolve().parent
OUTPUT = SOURCES / "wireproof_protos" / "pb"

MODULE = '''"""Generated from {name}.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("{name}.proto"))
'''


def generate() -> dict[str, bytes]:
    """The content of every generated file, by name."""
    names = sorted(path.stem for path in SOURCES.glob("*.proto"))
    with tempfile.TemporaryDirectory() as scratch:
        # protoc finds the stub generator on PATH.
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
        subprocess.run(
            [
                *(sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={SOURCES}"),
                *(f"--descriptor_set_out={scratch}/descriptors.binpb", f"--mypy_out=quiet:{scratch}"),
                *(f"{name}.proto" for name in names),
            ],
            check=True,
            env={**os.environ, "PATH": path},
        )
        files = {"descriptors.binpb": Path(scratch, "descriptors.binpb").read_bytes()}
        for name in names:
            stub = Path(scratch, f"{name}_pb2.pyi").read_text()
            files[f"{name}.pyi"] = _import_from_package(stub, names).encode()
            files[f"{name}.py"] = MODULE.format(name=name).encode()
    return files


def _import_from_package(stub: str, names: list[str]) -> str:
    pattern = rf"^import ({'|'.join(names)})_pb2 as "
    return re.sub(pattern, r"from wireproof_protos.pb import \1 as ", stub, flags=re.MULTILINE)


def main() -> int:
    wanted = generate()
    present = {p.name: p.read_bytes() for p in OUTPUT.iterdir() if p.is_file() and p.name != "__init__.py"}
    stale = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
    if "--check" in sys.argv[1:]:
        if stale:
            print(f"stale generated files: {', '.join(stale)}. Run `tox -e generate`.", file=sys.stderr)
        return 1 if stale else 0
    for name in stale:
        if name in wanted:
            (OUTPUT / name).write_bytes(wanted[name])
        else:
            (OUTPUT / name).unlink()
    return 0


if __name__ == "__main__":
    sys.exit(main())
