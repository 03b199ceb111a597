"""Frozen copies of the C headers, and their layouts. tools/freeze-abi runs this to make one."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CURRENT = HERE.parent.parent / "plugin_api/include"

MEASURE = r"""
#include <trainhost/trainhost.h>
#define STRUCT(rule, type) printf(#rule "(" #type ", %zu)\n", sizeof(type));
#define FIELD(type, name) \
  printf("FIELD(" #type ", " #name ", %zu, %zu)\n", offsetof(type, name), sizeof(((type*)0)->name));
#define CONSTANT(name) printf("CONSTANT(" #name ", %lld)\n", (long long)(name));
int main(void) {
"""


def code_of(include):
    text = "".join(path.read_text() for path in sorted(include.glob("trainhost/*.h")))
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


def folder_for(include):
    version = re.findall(r"#define TH_ABI_M\w+ (\d+)", code_of(include))
    return HERE / f"abi-{'.'.join(version)}"


def texts(include):
    """The constants that are strings, but for the ids of drafts."""
    found = re.findall(r'#define (TH_\w+) +"(.*)"', code_of(include))
    return {name: text for name, text in found if "/draft-" not in text}


def field_name(declaration):
    function = re.search(r"\(\*(\w+)\)", declaration)
    return (function or re.search(r"(\w+)(\[\w+\])?$", declaration))[1]


def layout(include):
    """A line for each struct, field and number, with what the compiler makes of it."""
    code = code_of(include)
    lines = []
    for struct, body in re.findall(r"struct (\w+) \{(.*?)\}", code, flags=re.DOTALL):
        fields = [field_name(declaration) for declaration in body.split(";")[:-1]]
        lines.append(f"STRUCT({'GROWING' if 'struct_size' in fields else 'FIXED'}, {struct})")
        lines += [f"FIELD({struct}, {field})" for field in fields]
    numbers = re.findall(r"(TH_\w+) = ", code) + re.findall(r"#define (TH_\w+) \(?-?\d", code)
    lines += [f"CONSTANT({name})" for name in numbers if name != "TH_ABI_MINOR"]
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-I", include, "-x", "c", "-", "-o", f"{folder}/measure"]
        subprocess.run(command, input=MEASURE + "\n".join(lines) + "}", text=True, check=True)
        return subprocess.check_output([f"{folder}/measure"], text=True)


if __name__ == "__main__":
    frozen = folder_for(CURRENT)
    shutil.rmtree(frozen, ignore_errors=True)
    shutil.copytree(CURRENT, frozen, ignore=shutil.ignore_patterns("*.hpp"))
    (frozen / "layout.inc").write_text(layout(CURRENT))
    print(f"Froze {frozen}")
