"""The manual runs as written, its links lead somewhere, and its reference covers the public surface."""

import inspect
import io
import re
import runpy
import shlex
import shutil
from contextlib import chdir, redirect_stdout
from pathlib import Path

import pytest

import interplay
from interplay._cli.main import run

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# These install, test or measure the project. The examples' files are made once, for all pages.
NOT_EXAMPLES = ("make ", "pip ", ". .venv", "python3 -m venv", "python -m benchmarks.", "python examples/")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with chdir(folder):
        runpy.run_path(ROOT / "examples" / "simulate.py", run_name="__main__")
    return folder


def run_commands(block, monkeypatch):
    for line in block.replace("\\\n", " ").splitlines():
        if line.startswith(NOT_EXAMPLES):
            continue
        program, *arguments = shlex.split(line, comments=True)
        assert program == "interplay", line
        if arguments[-2:-1] == ["<"]:
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(arguments[-1]).read_bytes())))
            del arguments[-2:]
        if arguments[-2:-1] == [">"]:
            with open(arguments[-1], "w", encoding="utf-8") as output, redirect_stdout(output):
                assert run(arguments[:-2]) == 0, line
        else:
            assert run(arguments) == 0, line


@each_page
def test_examples_run_and_print_what_the_page_shows(page, example_files, tmp_path, monkeypatch, capsys):
    shutil.copytree(example_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    namespace, printed = {"__name__": "__main__"}, ""
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "sh":
            run_commands(block, monkeypatch)
        elif language == "text":  # an excerpt of what the block before it prints
            for line in block.splitlines():
                excerpt = " ".join(line.removesuffix("...").split())
                assert excerpt in printed or excerpt.replace("NaN", "None") in printed  # as pandas 2 has it
            continue
        printed = " ".join(" ".join(capsys.readouterr()).split())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https://)([^)]+)\)", BLOCK.sub("", page.read_text(encoding="utf-8"))):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_links_lead_somewhere(page):
    assert [link for link in links(page) if not link[0].exists()] == []
    assert [(path, anchor) for path, anchor in links(page) if anchor and anchor not in anchors(path)] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}


def public_names(module):
    for name in module.__all__:
        yield name
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_names(value)
        elif inspect.isclass(value):
            ours = (parent for parent in value.__mro__ if parent.__module__.startswith("interplay"))
            # scikit-learn writes set_fit_request and its like into each estimator.
            own = (member for parent in ours for member in vars(parent) if not member.endswith("_request"))
            yield from (member for member in own if not member.startswith("_"))


def test_the_reference_covers_the_public_surface():
    quoted = " ".join(re.findall(r"`([^`]+)`", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")))
    assert set(public_names(interplay)) - set(re.findall(r"\w+", quoted)) == set()
