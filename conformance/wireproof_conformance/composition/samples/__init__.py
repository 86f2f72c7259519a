"""The shipped examples: a correct Composition, and a faulty one for each requirement. They share apis.yaml."""

import dataclasses
import re
from functools import cache
from pathlib import Path

from wireproof_conformance.composition.options import CompositionOptions
from wireproof_reference.defects import Defect, Defects

SAMPLES = Path(__file__).parent
APIS = SAMPLES / "apis.yaml"


@cache
def faulty_examples() -> Defects[Path]:
    """Each file starts with a comment: the requirement that it breaks, and how."""
    defects: Defects[Path] = Defects("composition")
    for path in sorted((SAMPLES / "faulty").glob("*.yaml")):
        heading = re.match(r"# (XCO-\S+): (.*)", path.read_text(encoding="utf-8"))
        assert heading, path
        defects.add(Defect(path.stem, heading[2], (heading[1],), path))
    return defects


def shipped(options: CompositionOptions) -> CompositionOptions:
    """For --reference with no files."""
    example = faulty_examples()[options.defect].variant if options.defect else SAMPLES / "correct.yaml"
    expected, observed = (SAMPLES / folder / example.name for folder in ("expected", "existing"))
    return dataclasses.replace(
        options,
        defect=None,
        xr=example,
        composition=example,
        xrd=APIS,
        expect=options.expect or (expected if expected.exists() else None),
        observed_resources=options.observed_resources or ([observed] if observed.exists() else None),
    )
