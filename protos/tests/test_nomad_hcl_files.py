"""Config blocks in agent files and jobs. The interop tests give AGENT_BLOCK and JOB to the real agent."""

import pytest

from wireproof_protos.errors import InputError
from wireproof_protos.nomad.hcl.blocks import agent_config, job_config
from wireproof_protos.nomad.hcl.files import read_items

AGENT_BLOCK = r"""
config {
  "quoted" = "tab\t \"q\" \\ \u00e9 \x41 ${upper("a")} $${kept}"  // a comment with a " and a }
  numbers = [1, -2, 0x10, 010, 1.5, 1e3, 0.1,], flag = true
  text = <<EOF
one "two"
  three # four
EOF
  indented = <<-EOF
      five
    six
    EOF
  /* a comment
     of two lines */
  labels = { "a.b" = "c", d = "e" }
  single { v = 1 }
  repeated { v = 1 } repeated { v = "2" }
  pool "fast" { v = 2 }
  pool slow {}
}
"""
JOB = r"""
variable "tag" {
  type    = string
  default = "1.2"
}
variables {
  count = 2
}
locals {
  image = "app:${var.tag}"
}
job "sample" {
  meta = { for key in ["a", "b"] : key => format("%s}", key) }
  group "group" {
    task "task" {
      driver = "wireproof"
      template {
        destination = "local/file"
        data        = <<-EOT
          { "never closed: {{ env "NOMAD_TASK_NAME" }}
        EOT
      }
      config {
        quoted  = "${local.image} ${NOMAD_TASK_NAME} $${NOMAD_JOB_NAME} ${env["NOMAD_GROUP_NAME"]} \"\t"
        numbers = [var.count * 3, 0.1, # a comment
          max(1, 2)]
        flag    = var.count > 1
        text    = <<EOF
one ${upper("two")}
EOF
        indented = <<-EOF
            five
          six
        EOF
        labels = { "a.b" = "c", d = "e" }
        single { v = 1 }
        repeated { v = 1 }
        repeated { v = "2" }
      }
    }
  }
}
"""


@pytest.fixture
def read(tmp_path):
    def read(text, version, encoding="utf-8"):
        path = tmp_path / "file.hcl"
        path.write_bytes(text.encode(encoding))
        items = block = read_items(path, version=version)
        while block[-1].name != "config":
            block = block[-1].body
        return agent_config(path, block[-1]) if version == 1 else job_config(path, block[-1], items)

    return read


def test_a_block_of_an_agent_file(read):
    assert read(AGENT_BLOCK, 1).data == {
        "quoted": 'tab\t "q" \\ é A ${upper("a")} $${kept}',
        "numbers": [1, -2, 16, 8, 1.5, 1000.0, 0.1],
        "flag": True,
        "text": 'one "two"\n  three # four\n',
        "indented": "  five\nsix\n",
        "labels": {"a.b": "c", "d": "e"},
        "single": {"v": 1},
        "repeated": [{"v": 1}, {"v": "2"}],
        "pool": [{"fast": {"v": 2}}, {"slow": {}}],
    }


def test_a_block_of_a_job_among_expressions_that_are_not_evaluated(read):
    assert read(JOB, 2).data == {
        "quoted": 'app:1.2 ${NOMAD_TASK_NAME} ${NOMAD_JOB_NAME} ${env.NOMAD_GROUP_NAME} "\t',
        "numbers": [6, 0.1, 2],
        "flag": True,
        "text": "one TWO\n",
        "indented": "  five\nsix\n",
        "labels": {"a.b": "c", "d": "e"},
        "single": {"v": 1},
        "repeated": [{"v": 1}, {"v": "2"}],
    }


@pytest.mark.parametrize(("text", "version"), [(AGENT_BLOCK, 1), (JOB, 2)], ids=["agent", "job"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(read, text, version, encoding):
    assert read(text.replace("\n", "\r\n"), version, encoding).data == read(text, version).data


def test_an_error_about_a_value_names_its_line(read):
    document = read(AGENT_BLOCK, 1)

    assert ":16: single.v: no" in str(document.error(("single", "v"), "no"))
    assert ":2: absent: no" in str(document.error(("absent",), "no"))


@pytest.mark.parametrize(
    ("text", "version", "words"),
    [
        ("config {\n a = 1\n", 1, ":3: not HCL 1: the block that opens on line 1 is never closed"),
        ('config {\n a = "open\n}', 1, ":2: .*string is never closed"),
        ("config {\n a = word\n}", 1, ":2: a: .*written with its quotes"),
        ('config {\n a = "C:\\dir"\n}', 1, r":2: a: \\d is no escape"),
        ("config {\n a = 1\n a = 2\n}", 1, ":3: a is set on line 2 too"),
        ("config {\n a: 1\n}", 1, ":2: .*= or { should come before ':'"),
        ("config {\n a = “x”\n}", 1, r":2: .*a value should come before '\\u201c'"),
        ("config {\n a = " + "[" * 500, 1, "nested more than 100 deep"),
        ("# nothing\n", 2, "it holds nothing"),
        ("config {\n a = [1,\n}", 2, r":3: .*the \[ on line 2 is never closed"),
        ("config {\n a = <<EOF\n}", 2, ":2: .*heredoc is never closed"),
        ('variable "v" {}\nconfig {\n a = var.v\n}', 2, ":3: a: var.v has no default. Write the value out"),
        ("locals {\n a = local.a\n}\nconfig {\n a = local.a\n}", 2, ":5: a: local.a is made of itself"),
        ('config {\n a = file("/etc/hostname")\n}', 2, ":2: a: the function file is not evaluated"),
        ('config {\n dynamic "a" {}\n}', 2, ":2: dynamic blocks are not evaluated"),
    ],
)
def test_what_cannot_be_read_is_an_error_with_its_line(read, text, version, words):
    with pytest.raises(InputError, match=words):
        read(text, version)
