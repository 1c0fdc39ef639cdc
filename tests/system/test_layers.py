"""The source keeps to the order of folders that docs/architecture.md gives, and the manual names files that exist."""
import re

from harness import ROOT

LAYERS = ["api", "dpm", "comm", "group", "cli", "rte"]


def sources(folder):
    paths = (ROOT / folder).rglob("*")
    return [path.relative_to(ROOT) for path in paths if path.suffix in (".c", ".h", ".cpp", ".hpp")]


def documented_order():
    """The folders that begin a table's row, from the top down."""
    return re.findall(r"^\| `([a-z_/]+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)


def test_the_manual_lists_every_folder_once():
    order = documented_order()
    folders = {str(path.parent) for layer in LAYERS for path in sources(layer)} | set(LAYERS)
    assert sorted(folder for folder in order if folder.split("/")[0] in LAYERS) == sorted(folders)


def test_includes_point_down():
    order = documented_order()
    upward = []
    for path in (path for layer in LAYERS for path in sources(layer)):
        for folder in re.findall(r'^#include "(\S+)/[^/]+"', (ROOT / path).read_text(), re.MULTILINE):
            own, other = path.parts[0], folder.split("/")[0]
            if own == other:
                own, other = str(path.parent), folder
            if order.index(other) < order.index(own):
                upward.append(f"{path} includes {folder}")
    assert not upward


def test_the_unit_tests_mirror_the_source():
    for layer in ["dpm", "comm", "group", "rte"]:
        for path in sources(f"tests/{layer}"):
            assert list((ROOT / path.parent.relative_to("tests")).glob("*.[ch]pp")), path


def test_every_source_file_that_the_manual_or_a_comment_names_exists():
    texts = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("rte/*/*.md"),
             *(ROOT / path for layer in LAYERS for path in sources(layer))]
    named = r"(?<![\w/.-])(?:%s|loader|tests|examples|benchmarks)/[\w/]+\.(?:[ch]pp|[chS]|py)\b" % "|".join(LAYERS)
    missing = {(text.name, name) for text in texts for name in re.findall(named, text.read_text())
               if not (ROOT / name).exists()}
    assert not missing


def test_the_contributors_examples_are_lines_of_the_source():
    texts = [(ROOT / path).read_text() for layer in LAYERS for path in sources(layer)]
    source = {line.strip() for text in texts for line in text.splitlines()}
    examples = re.findall(r"```cpp\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)
    assert examples
    assert {line.strip() for example in examples for line in example.splitlines()} <= source
