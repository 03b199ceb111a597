"""Code that several kinds of plugin share is in plugins/common, never inside one kind."""

import re

from harness import ROOT

PLUGINS = ROOT / "plugins"
FOLDERS = {path.name for path in PLUGINS.iterdir() if path.is_dir()}


def folders_included_by(path):
    """The folders of plugins/ that a source file includes from."""
    return set(re.findall(r'#\s*include ["<](?:plugins/)?(\w+)/', path.read_text())) & FOLDERS


def test_a_kind_includes_only_its_own_files_and_common_ones():
    sources = list(PLUGINS.rglob("*.[ch]pp"))
    assert any("common" in folders_included_by(path) for path in sources)
    for path in sources:
        own = path.relative_to(PLUGINS).parts[0]
        assert folders_included_by(path) <= {own, "common"}, path


def test_the_tools_include_only_common_files_of_the_plugins():
    for path in (ROOT / "tools").rglob("*.[ch]pp"):
        assert folders_included_by(path) <= {"common"}, path


def test_no_kind_compiles_the_sources_of_another():
    for path in PLUGINS.rglob("CMakeLists.txt"):
        assert not FOLDERS & set(re.findall(r"\.\./(\w+)/", path.read_text())), path
