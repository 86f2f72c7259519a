"""We read a manifest as the real sigs.k8s.io/yaml does."""

import itertools
import json
import random
import subprocess
from pathlib import Path

from interop.crossplane.installs import YAML_TO_JSON
from protos.tests.kubernetes_yaml_cases import CASES, REFUSED
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import dump_documents, parse_documents

PIECES = [*"0001789-+._eExXoObBfyYnN:~", "inf", "nan", "null", "on", "e38", "e308", "9" * 9, "7" * 11, "2024-01-02"]
TAGS = ["!!int", "!!float", "!!bool", "!!str", "!!null", "!!binary", "!", "!own"]


def as_sent(text):
    """Every number of a request is a double."""
    return json.dumps(json.loads(text, parse_int=float), sort_keys=True).replace("-0.0", "0.0")


def theirs(texts):
    program = YAML_TO_JSON.folder / "yaml-to-json"
    answers = json.loads(subprocess.check_output([program], input=json.dumps(texts), text=True))
    return [REFUSED if answer is None else as_sent(answer) for answer in answers]


def ours(text):
    try:
        [document] = parse_documents(text.encode(), Path("case.yaml"), kubernetes=True)
        # The reader of requests refuses these, and names the key.
        return as_sent(json.dumps(document.data, allow_nan=False))
    except (InputError, ValueError):
        return REFUSED


def disagreements(texts):
    return {text: (real, ours(text)) for text, real in zip(texts, theirs(texts), strict=True) if ours(text) != real}


def scalars():
    source = random.Random(1)
    short = ("".join(letters) for size in (1, 2, 3, 4) for letters in itertools.product("018-+._exob", repeat=size))
    mixed = ("".join(source.choices(PIECES, k=source.randint(1, 6))) for _ in range(20_000))
    edges = (
        f"{sign}{2**power + step:{form}}"
        for sign in ("", "+", "-")
        for power in (53, 63, 64)
        for step in (-1, 0, 1)
        for form in ("d", "#x", "#o", "#b")
    )
    return sorted({*short, *mixed, *edges})


def structure(source, depth=0):
    anchor = source.choice(["", "", "&a ", "&b "])
    shape = source.choice(["scalar", "alias", "list", "mapping", "mapping"][: 5 if depth < 3 else 2])
    if shape == "scalar":
        return anchor + source.choice(["1", "y", "word", "'2'", "~"])
    if shape == "alias":
        return source.choice(["*a ", "*b "])
    items = [structure(source, depth + 1) for _ in range(source.randrange(4))]
    if shape == "list":
        return f"{anchor}[{', '.join(items)}]"
    return anchor + "{" + ", ".join(f"{source.choice(['p', 'q', 'on', 'y', '<<'])}: {item}" for item in items) + "}"


def test_the_expectations_of_the_unit_tests_are_the_librarys():
    assert theirs(list(CASES)) == [case if case is REFUSED else as_sent(json.dumps(case)) for case in CASES.values()]


def test_generated_scalars_as_values_as_keys_and_with_tags():
    source = random.Random(2)
    texts = [text for s in scalars() for text in (f"k: {s}\n", f"{s}: v\nz: v\n", f"k: {source.choice(TAGS)} {s}\n")]

    assert disagreements(texts) == {}


def test_generated_anchors_and_merges():
    source = random.Random(3)
    texts = [f"[&a {{p: 0}}, &b {{q: 0}}, {structure(source)}, {structure(source)}]" for _ in range(10_000)]

    assert disagreements(texts) == {}
    assert sum(ours(text) is not REFUSED for text in texts) > 5_000


def test_text_that_we_write_stays_text():
    data = {scalar: scalar for scalar in scalars()}

    assert theirs([dump_documents([data])]) == [as_sent(json.dumps(data))]
