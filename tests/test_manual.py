"""The pages of the manual that can go stale."""

import os
import re
import subprocess

from harness import BINARY, ROOT, Run


def patch(folder, diff):
    """Applies hunks that have no line numbers, each of which must fit in one place."""
    header, *hunks = re.split(r"^@@.*\n", diff, flags=re.MULTILINE)
    path = folder / header.split()[-1]
    for hunk in hunks:
        lines = [(line[:1], line[1:] + "\n") for line in hunk.splitlines()]
        old, new = ("".join(text for mark, text in lines if mark != other) for other in "+-")
        assert path.read_text().count(old) == 1, old
        path.write_text(path.read_text().replace(old, new))


def test_the_tutorial_works_as_written(trainhost):
    page = (ROOT / "docs/tutorial.md").read_text()
    env = trainhost.env | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    env["CMAKE_BUILD_TYPE"] = "None"  # It compiles sooner.
    folder, output = trainhost.path, ""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, flags=re.DOTALL | re.MULTILINE)
    assert {language for language, _ in blocks} == {"sh", "diff", "text"}
    for language, text in blocks:
        if language == "diff":
            patch(folder, text)
        elif language == "text":
            assert all(line in output for line in text.splitlines()), output
        else:
            # Only a command whose comment says so may fail, and then it must.
            script = re.sub(r"^(.*)# fails$", r"(! \1)", text, flags=re.MULTILINE) + "pwd"
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            result = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, **pipes)
            assert result.returncode == 0, result.stdout
            output = result.stdout
            folder = trainhost.path / output.splitlines()[-1]
    assert Run(folder / "runs/try").status == "done"


def test_the_reference_is_what_the_schemas_say(trainhost):
    del trainhost.env["TRAINHOST_PLUGIN_PATH"]
    assert (ROOT / "docs/reference.md").read_text() == trainhost("schema", "--markdown").stdout


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )
