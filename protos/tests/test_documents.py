import json

import pytest
from pydantic import BaseModel, ConfigDict

from protos.tests.kubernetes_yaml_cases import CASES, REFUSED
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import dump_documents, read_document, read_documents


class Rack(BaseModel):
    model_config = ConfigDict(extra="forbid")
    machines: int


class Site(BaseModel):
    racks: list[Rack]


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "site.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize(
    "content",
    [
        "name: é😀\n",
        "\ufeffname: é😀\r\n",
        "name: é😀\r\n".encode("utf-16"),
        "---\n# nothing\n---\nname: é😀\n---\n",
        '{\n\t"name": "\\u00e9\\ud83d\\ude00"\n}',
    ],
    ids=["plain", "bom-crlf", "utf-16", "empty-documents", "json"],
)
def test_files_as_people_save_them(file, content):
    assert read_document(file(content)).data == {"name": "é😀"}


def test_scalars_stay_within_json(file):
    text = "day: 2024-01-02\nports: 80:22\nbig: 1e3\n8080: yes\nsign: =\nbase: &b {a: 1}\nboth: {<<: *b, c: 2}"

    assert read_document(file(text)).data == {
        "day": "2024-01-02",
        "ports": "80:22",
        "big": 1000,
        "8080": True,
        "sign": "=",
        "base": {"a": 1},
        "both": {"a": 1, "c": 2},
    }


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: [\n", r"site.yaml:3: not valid YAML"),
        ("a: 1\na: 2\n", r"site.yaml:2: .*the key a is given twice"),
        ("a:\n\tb: 1\n", "not tabs"),
        ("```yaml\na: 1\n```\n", "Markdown fence"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2\n", "no-break space"),
        (b"a: \xe9\n", "Save it as UTF-8"),
        ("a: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        ("a: !!int many", "does not fit its YAML type"),
        ("[" * 500 + "]" * 500, "nested deeper than the limit of 100"),
        (TOWER, "nested deeper than the limit of 100"),
        ('["\\ud83d"]', "half of a surrogate pair"),
        ('["\\ud83d\\ude00", ' + "[" * 500 + "]" * 501, "nested deeper than the limit of 100"),
        (f"a: &a {'x' * 40_000}\nb: [{'*a, ' * 1000}]", "aliases stand for more than the limit of 32 MiB"),
        ("[" * 5000, "nested deeper than the limit of 100"),
        (BOMB, "limit of 1,000,000 values"),
        ("&a [*a]", "contains itself"),
        ("", "found none"),
        ("a: 1\n---\na: 2", "found 2"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_the_cause(file, content, message):
    with pytest.raises(InputError, match=message):
        read_document(file(content))


def test_an_oversized_file_is_refused_without_being_read_to_its_end(tmp_path):
    with (tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(2**40)

    with pytest.raises(InputError, match="larger than the limit of 32 MiB"):
        read_document(tmp_path / "huge.yaml")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml: cannot read it: No such file"):
        read_documents(tmp_path / "absent.yaml")


@pytest.mark.parametrize("text", CASES)
def test_a_manifest_reads_as_in_kubernetes(file, text):
    if CASES[text] is REFUSED:
        with pytest.raises(InputError, match=r"site\.yaml"):
            read_document(file(text), kubernetes=True)
    else:
        assert read_document(file(text), kubernetes=True).data == CASES[text]


def test_our_own_formats_do_not_take_over_the_habits_of_kubernetes(file):
    text = "{on: y, n: 08, account: 012345678901, a: 1, <<: {a: 2}}"

    assert read_document(file(text)).data == {"on": "y", "n": "08", "account": "012345678901", "a": 1}


@pytest.mark.parametrize("manifest", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("escaped", [False, True])
def test_json_reads_as_json(file, manifest, encoding, escaped):
    data = {
        "😀": ["é😀", "\\ud83d\\ude00", "\\😀", "a/b\t\x7f\x9f\uffff\U0010d800", "y"],
        "on": [1e30, 1e-7, -0.5, None],
        "<<": 1,
    }
    text = json.dumps(data, indent="\t", ensure_ascii=escaped).replace("/", "\\/").replace("1e+30", "1e30")

    assert read_document(file(f"\t{text}\n\t\n".encode(encoding)), kubernetes=manifest).data == data


@pytest.mark.parametrize("manifest", [False, True])
def test_text_that_is_written_reads_back_as_text(file, manifest):
    data = {text: text for text in ("y", "on", "08", "0o17", "-.5", "1e3", "012345678901", "", "<<", "12:30")}

    assert read_document(file(dump_documents([data])), kubernetes=manifest).data == data


@pytest.mark.parametrize(
    ("rack", "message"),
    [
        ("machnes: 2", "site.yaml:3: racks[1].machnes: unknown key. Did you mean machines?"),
        ("machines: few", "site.yaml:3: racks[1].machines: should be a valid integer"),
        ("{}", "site.yaml:3: racks[1].machines: this key is required."),
        ("[]", "site.yaml:3: racks[1]: expected a mapping of keys to values, found an empty list."),
    ],
)
def test_model_errors_give_file_line_and_key(file, rack, message):
    with pytest.raises(InputError) as error:
        read_document(file(f"racks:\n- machines: 1\n- {rack}\n")).parse(Site)

    assert message in str(error.value)
