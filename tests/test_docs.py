"""The manual's examples run, its links lead somewhere, and its reference is up to date."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
WITH_EXAMPLES = [page for page in PAGES if re.search(r"```(sh|python)\n", page.read_text("utf-8"))]
# Most of an example's time is the default search, so these edits name one quick model instead.
SHORT_CUTS = {
    r"(?m)^(outfold (train|lifecycle) .*)": r"\1 --models linear --cores 1",
    r"(?m)^(outfold forecast .*)": r"\1 --models theta --cores 1",
    r"(?m)^(target: .*)": r"\1\nmodels: linear\ncores: 1",
    r"(outfold\.train\((?!.*models=).*)\)\n": r"\1, models='linear', cores=1)\n",
}


def commands_in(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words[:1] == ["outfold"]]


@pytest.mark.parametrize("short", [True, pytest.param(False, marks=pytest.mark.long)])
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, short, cli, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    # Other tests count the versions of their own registered models.
    text = re.sub(r"(--register |models:/)", rf"\1manual-{short}-", page.read_text("utf-8"))
    for pattern, edit in SHORT_CUTS.items() if short else ():
        text = re.sub(pattern, edit, text)
    names = {}
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(code, names)
        elif language == "yaml" and (name := re.match(r"# (\S+\.yaml)\n", code)):
            Path(name[1]).write_text(code, encoding="utf-8")
        elif language == "sh":
            for words in commands_in(code):
                outcome = cli(*words)
                assert outcome.code == 0, outcome.out + outcome.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_are_not_run_still_parse(page):
    blocks = [code for kind, code in BLOCK.findall(page.read_text("utf-8")) if kind == "shell"]
    for command, *words in commands_in("\n".join(blocks)):
        parser = REFERENCE["parser_of"](command)
        assert parser.parse_known_args(words)[1] == []


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_the_reference_is_up_to_date():
    pages = REFERENCE["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert not stale, "Run `python docs/make_reference.py`."
