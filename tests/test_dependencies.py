"""Dependencies point one way: host -> plugin_api <- plugins."""

import re
import subprocess

from harness import BINARY, BUILD, ROOT

LIBRARIES = sorted(BUILD.glob("lib/trainhost/*/*.so"))
LIBTORCH_HEADER = r"(ATen|c10|torch)/|trainhost/native\.hpp"
# Lowest first.
HOST_FOLDERS = (
    "support",
    "tensor",
    "plugins",
    "config",
    "parallel",
    "checkpoint",
    "data",
    "model",
    "generate",
    "task",
    "eval",
    "telemetry",
    "train",
    "cli",
)


def includes(folder):
    """(file, what it includes, whether in quotes), for all that lies in a folder."""
    sources = [path for path in (ROOT / folder).rglob("*") if re.match(r"\.[ch]", path.suffix)]
    assert sources
    return [
        (str(path.relative_to(ROOT)), name, opening == '"')
        for path in sources
        for opening, name in re.findall(r'#\s*include (["<])(.*)[">]', path.read_text())
    ]


def printed(*command):
    return subprocess.check_output(command, text=True)


def linked(binary):
    return re.findall(r"Shared library: \[(.*)\]", printed("readelf", "-d", binary))


def test_the_host_includes_only_itself_and_the_abi():
    for file, name, is_own in includes("host"):
        if (file, name) == ("host/tensor/cuda.cpp", "gpu_kernels/operators.hpp"):
            continue
        assert name.startswith("host/") == is_own and ".." not in name, (file, name)
        assert not name.startswith(("plugins/", "tools/")), (file, name)


def test_a_folder_of_the_host_includes_only_those_below_it():
    assert {path.name for path in (ROOT / "host").iterdir() if path.is_dir()} == set(HOST_FOLDERS)
    for file, name, _ in includes("host"):
        if name.startswith("host/") and file != "host/main.cpp":
            user, used = (HOST_FOLDERS.index(path.split("/")[1]) for path in (file, name))
            assert used <= user, (file, name)


def test_plugins_include_nothing_of_the_host_or_the_tools():
    for file, name, _ in includes("plugins"):
        assert not name.startswith(("host/", "tools/")) and ".." not in name, (file, name)


def test_the_text_library_includes_nothing_of_those_that_link_it():
    for file, name, is_own in includes("textio"):
        assert not is_own and not name.startswith(("host/", "plugins/", "tools/")), (file, name)


def test_the_gpu_s_kernels_include_only_themselves_and_nvcc_sees_no_libtorch():
    for file, name, is_own in includes("gpu_kernels"):
        assert name.startswith("gpu_kernels/") == is_own, (file, name)
        assert not (".cu" in file and re.match(LIBTORCH_HEADER, name)), (file, name)


def test_the_template_library_includes_only_itself():
    for file, name, is_own in includes("jinja"):
        assert name.startswith("jinja/") or not (is_own or name.startswith("trainhost/")), file


def test_the_abi_includes_only_itself_and_the_standard_library():
    for file, name, is_own in includes("plugin_api/include"):
        if file.endswith(".h"):
            is_standard = re.fullmatch(r"(std\w+|string)\.h", name)
            assert (ROOT / file).with_name(name).exists() if is_own else is_standard, (file, name)
        elif not file.endswith("native.hpp"):
            assert re.fullmatch(r"\w+|trainhost/(?!native)\w+\.h(pp)?", name), (file, name)


def test_libtorchs_headers_stay_in_the_tensor_layer_and_the_native_plugins():
    allowed = ("host/tensor/", "plugins/models/", "plugins/optimizers/")
    everything = includes("host") + includes("plugins") + includes("tools")
    users = {file for file, name, _ in everything if re.match(LIBTORCH_HEADER, name)}
    assert users and [file for file in users if not file.startswith(allowed)] == []


def test_a_bundled_plugin_exports_one_symbol_and_takes_none_from_the_host():
    assert len(LIBRARIES) > 20
    for library in LIBRARIES:
        assert printed("nm", "-Dj", "--defined-only", library).split() == ["trainhost_plugin"]
        assert "trainhost" not in printed("nm", "-Dj", "--undefined-only", library), library


def test_a_plugin_links_libtorch_only_if_it_is_a_model_or_optimizer_that_says_so():
    for library in LIBRARIES:
        is_native = any(re.match("lib(torch|c10)", name) for name in linked(library))
        assert is_native == (b"trainhost-libtorch=" in library.read_bytes()), library
        assert not is_native or library.parent.name in ("model", "optimizer"), library


def test_nothing_links_a_plugin_and_the_host_links_none_of_their_libraries():
    names = {library.name for library in LIBRARIES}
    for binary in [BINARY, *LIBRARIES]:
        assert not names & {name.split("/")[-1] for name in linked(binary)}, binary
    theirs = r"lib(arrow|curl|hwy|parquet|pcre2|python|sentencepiece|utf8proc|z\.|zstd)"
    assert [name for name in linked(BINARY) if re.match(theirs, name)] == []
