"""A grammar that derives one function in Python, C++ and Java at once.

`$name` is a slot, filled from RULES, from LEAVES or from the function's NAMES. `$test1` and
`$test2` are drawn apart. Only inputs and counters are ever divided, and they are never negative, so
the three languages agree on `/` and `%`.
"""

import random
import re
from dataclasses import dataclass

LANGUAGES = ("cpp", "java", "python")

# Drawn once for each function, all different. No `f` may clash with the tests or with std.
SCALARS = "a b c k m n p q x y"
NAMES = {
    "f": "solve score compute measure assess rate weigh probe gauge tally judge grade",
    "u": SCALARS,
    "v": SCALARS,
    "w": SCALARS,
    "i": "i j",
    "xs": "xs nums arr data items",
    "t": "total best result acc out",
}

LEAVES = {
    "digit": "2 3 4 5 6 7 8 9",
    "small": "2 3 4",
    "bit": "0 1",
    "op": "+ - *",
    "sign": "+ -",
    "pick": "min max",
    "cmp": "< <= > >= == !=",
    "eq": "== !=",
}


@dataclass(frozen=True)
class Rule:
    python: str
    cpp: str = ""  # If it differs.
    # What `$u` stands for inside, if not itself.
    element: str = ""


def loops(body: str) -> list[Rule]:
    """The ways to walk over the array `$xs`."""
    heads = [
        ("$u in $xs", "int $u : $xs", ""),
        ("$i in range(len($xs))", "int $i = 0; $i < $xs.size(); $i++", "$xs[$i]"),
    ]
    return [
        Rule(f"for {python}:\n    {body}", f"for ({cpp}) {{\n    {body}\n}}", element)
        for python, cpp, element in heads
    ]


def function(result: str, parameters: str, python: str, cpp: str = "") -> Rule:
    typed = (f"vector<int> {p}" if p == "$xs" else f"int {p}" for p in parameters.split(", "))
    python, cpp = (body.replace("\n", "\n    ") for body in (python, cpp or python))
    return Rule(
        f"def $f({parameters}):\n    {python}",
        f"{result} $f({', '.join(typed)}) {{\n    {cpp}\n}}",
    )


RULES = {
    "function": [
        function("int", "$u, $v", "$guard\n$answer"),
        function(
            "int", "$u, $v", "$t = $value\n$update\n$result", "int $t = $value;\n$update\n$result"
        ),
        function("bool", "$u, $v", "$verdict\nreturn $condition", "$verdict\nreturn $condition;"),
        function("int", "$xs, $v", "$start\n$array_fold\n$result"),
        function("int", "$w, $v", "$start\n$range_fold\n$result"),
        function("bool", "$xs, $v", "$array_search\nreturn False", "$array_search\nreturn false;"),
        function("int", "$xs, $v", "$array_find\nreturn -1", "$array_find\nreturn -1;"),
    ],
    "array_fold": loops("$update"),
    "array_search": loops("$found"),
    "array_find": loops("$guard"),
    "range_fold": [
        Rule(
            "for $u in range($w):\n    $update", "for (int $u = 0; $u < $w; $u++) {\n    $update\n}"
        ),
        Rule(
            "for $u in range(1, $w + 1):\n    $update",
            "for (int $u = 1; $u <= $w; $u++) {\n    $update\n}",
        ),
        Rule(
            "for $u in range($w, 0, -1):\n    $update",
            "for (int $u = $w; $u > 0; $u--) {\n    $update\n}",
        ),
        Rule(
            "while $w > 0:\n    $update\n    $w //= $small",
            "while ($w > 0) {\n    $update\n    $w /= $small;\n}",
            "$w",
        ),
    ],
    "start": [Rule("$t = $bit", "int $t = $bit;"), Rule("$t = $v", "int $t = $v;")],
    "guard": [Rule("if $condition:\n    return $term", "if ($condition) return $term;")],
    "found": [Rule("if $condition:\n    return True", "if ($condition) return true;")],
    "verdict": [
        Rule("if $test:\n    return True", "if ($test) return true;"),
        Rule("if $test:\n    return False", "if ($test) return false;"),
    ],
    "answer": [Rule("return $value", "return $value;")],
    "update": [
        Rule("$t $sign= $value", "$t $sign= $value;"),
        Rule("if $condition:\n    $change", "if ($condition) $change"),
    ],
    "change": [
        Rule("$t += 1", "$t++;"),
        Rule("$t $sign= $term", "$t $sign= $term;"),
        Rule("$t = $pick($t, $term)", "$t = $pick($t, $term);"),
    ],
    "result": [
        Rule("return $t", "return $t;"),
        Rule("return $t $op $operand", "return $t $op $operand;"),
        Rule("return abs($t)", "return abs($t);"),
    ],
    "condition": [
        Rule("$test"),
        Rule("$test1 and $test2", "$test1 && $test2"),
        Rule("$test1 or $test2", "$test1 || $test2"),
    ],
    "test": [
        Rule("$u $cmp $operand"),
        Rule("$v $cmp $digit"),
        Rule("$u % $small $eq $bit"),
        Rule("$u $sign $v $cmp $digit"),
    ],
    "value": [
        Rule("$term"),
        Rule("$pick($term, $operand)"),
        Rule("$term $sign $operand"),
        Rule("$term if $test else $operand", "$test ? $term : $operand"),
    ],
    "term": [
        Rule("$u"),
        Rule("$u $op $operand"),
        Rule("$u // $small", "$u / $small"),
        Rule("$u % $small"),
        Rule("abs($u - $operand)"),
    ],
    "operand": [Rule("$v"), Rule("$digit")],
}

JAVA_FOR_CPP = {
    r"^": "static ",
    r"\bbool\b": "boolean",
    r"vector<int>": "int[]",
    r"\.size\(\)": ".length",
    r"\b(?=(min|max|abs)\()": "Math.",
}

SLOT = re.compile(r"\$([a-z_]+)\d?")


# What a shape leaves out: every name and constant, and which operator of a kind is used.
ERASED = {
    r"\b(?!(def|if|else|for|in|while|return|and|or|range|len|abs|min|max)\b)\w+": "_",
    r"\b(min|max)\b": "min",
    r"\b(and|or)\b": "and",
    r" ([-+*%]|//)(=?) ": r" +\2 ",
    r" ([<>]=?|[=!]=) ": " < ",
}


def rewritten(text: str, replacements: dict[str, str]) -> str:
    for pattern, replacement in replacements.items():
        text = re.sub(pattern, replacement, text)
    return text


@dataclass(frozen=True)
class Function:
    shape: str
    code: dict[str, str]


def derive(rng: random.Random) -> Function:
    names: dict[str, str] = {}
    for role, choices in NAMES.items():
        names[role] = rng.choice([name for name in choices.split() if name not in names.values()])
    python, cpp = expand("function", names, rng)
    code = {"cpp": cpp, "java": rewritten(cpp, JAVA_FOR_CPP), "python": python}
    return Function(rewritten(python, ERASED), code)


def expand(symbol: str, names: dict[str, str], rng: random.Random) -> tuple[str, str]:
    """A symbol in Python and in C++."""
    if symbol not in RULES:
        word = names.get(symbol) or rng.choice(LEAVES[symbol].split())
        return word, word
    rule = rng.choice(RULES[symbol])
    if rule.element:
        names = names | {"u": SLOT.sub(lambda slot: names[slot[1]], rule.element)}
    slots = {slot[0]: slot[1] for slot in SLOT.finditer(rule.python)}
    parts = {slot: expand(name, names, rng) for slot, name in slots.items()}
    return (
        fill(rule.python, {slot: python for slot, (python, _) in parts.items()}),
        fill(rule.cpp or rule.python, {slot: cpp for slot, (_, cpp) in parts.items()}),
    )


def fill(template: str, parts: dict[str, str]) -> str:
    def fill_line(line: str) -> str:
        margin = "\n" + " " * (len(line) - len(line.lstrip()))
        return SLOT.sub(lambda slot: parts[slot[0]].replace("\n", margin), line)

    return "\n".join(map(fill_line, template.split("\n")))
