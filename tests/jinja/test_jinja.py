"""The renderer of chat templates, against Jinja2 as transformers sets it up."""

import copy
import importlib.util
import json
import random
import re
import subprocess
from datetime import datetime
from pathlib import Path

import pytest
from harness import BUILD

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")

TRL = Path(importlib.util.find_spec("trl").origin).parent
TEMPLATES = {path.stem: path.read_text() for path in sorted(TRL.glob("chat_templates/*.jinja"))}


def ours(cases):
    lines = "".join(json.dumps({"template": t, "variables": v}) + "\n" for t, v in cases)
    output = subprocess.check_output([BUILD / "tests/render_jinja"], input=lines.encode())
    return [json.loads(line) for line in output.splitlines()]


def theirs(template, variables):
    """The text, or None if Jinja2 raises."""
    from transformers.utils.chat_template_utils import _compile_jinja_template

    try:
        return _compile_jinja_template(template).render(
            strftime_now=datetime(2001, 1, 3).strftime, **copy.deepcopy(variables)
        )
    except Exception:
        return None


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": 'It\'s <hot> & "dry"',
        "parameters": {
            "type": "object",
            "properties": {
                "where": {"type": "string", "description": "Zürich", "enum": ["a", "b"]},
                "days": {"type": "array", "items": {"type": "integer"}, "default": [1.5, None]},
            },
            "required": ["where"],
        },
    },
}
CALL = {
    "id": "call12345",
    "type": "function",
    "function": {"name": "weather", "arguments": {"where": "Köln\n", "days": [1, 2], "c": True}},
}
CONVERSATIONS = [
    {"messages": [turn("user", "Hello")]},
    {
        "messages": [
            turn("system", " Be brief. "),
            turn("user", "\u00a0é\n"),
            turn("assistant", "😀"),
        ]
    },
    {
        "messages": [
            turn("user", "a"),
            turn("assistant", "<think>\nso\n</think>\n\nb"),
            turn("user", "c"),
            turn("assistant", "d", reasoning_content="e", thinking="e"),
        ],
        "enable_thinking": False,
    },
    {"messages": [turn("user", [{"type": "text", "text": "a"}]), turn("user", "b")]},
    {
        "messages": [
            turn("system", "s"),
            turn("user", "Weather?"),
            turn("assistant", "", tool_calls=[CALL]),
            turn("tool", '{"rain": 3}', name="weather", tool_call_id="call12345"),
            turn("assistant", "Wet."),
        ],
        "tools": [WEATHER],
    },
]
DEFAULTS = {"tools": None, "documents": None, "bos_token": "<s>", "eos_token": "</s>"}


@pytest.mark.parametrize("part", range(2))
def test_real_templates_give_jinja2_s_text_or_fail_where_it_does(part):
    families = {"llama3_1", "llama3_2", "mistral", "qwen2_5", "qwen3", "gemma", "gemma3", "phi3"}
    assert families <= TEMPLATES.keys()
    cases = {
        (name, index, opens): (source, DEFAULTS | conversation | {"add_generation_prompt": opens})
        for name, source in list(TEMPLATES.items())[part::2]
        for index, conversation in enumerate(CONVERSATIONS)
        for opens in (False, True)
    }
    answers = dict(zip(cases, ours(cases.values()), strict=True))
    wrong = {key: got for key, got in answers.items() if got.get("text") != theirs(*cases[key])}
    assert wrong == {}
    assert sum("text" in got for got in answers.values()) > 0.8 * len(cases)


def test_no_byte_of_a_message_counts_as_the_template_s_own():
    def scrambled(value, key=""):
        if isinstance(value, dict):
            return {name: scrambled(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [scrambled(item) for item in value]
        is_free = isinstance(value, str) and key not in ("role", "type")
        return f"ѧ{value}ѧ" if is_free else value

    cases = [
        (source, DEFAULTS | conversation | {"messages": scrambled(conversation["messages"])})
        for source in TEMPLATES.values()
        for conversation in CONVERSATIONS
    ]
    answers = [got for got in ours(cases) if "text" in got]
    assert sum("ѧ" in got["text"] for got in answers) > 0.8 * len(cases)
    assert [got for got in answers if "ѧ" in got["own"].lower()] == []
    assert any("<|im_start|>" in got["own"] for got in answers)


VARIABLES = {
    "s": " Straße, 'é' <b>\n",
    "n": 7,
    "xs": [3, 1, 2],
    "ws": ["b", "A", "a"],
    "d": {"z": 1, "items": "i", "a": [None, True, 1e22]},
    "ms": [turn("user", "x"), turn("assistant", "")],
}
ATOMS = [
    *VARIABLES,
    *[
        "0",
        "1",
        "-2",
        "3",
        "2.5",
        "true",
        "false",
        "none",
        "nothing",
        "''",
        "'a'",
        "','",
        "'role'",
        "[]",
        "{}",
        "(1,)",
        "(1,'a')",
        "range(3)",
    ],
    "'a b\\tc\\n\\x41\\u00e9\\q'",
    "{'k': {'j': 1}}",
]
OPERATORS = [
    "+",
    "-",
    "*",
    "/",
    "//",
    "%",
    "**",
    "~",
    "==",
    "!=",
    "<",
    "<=",
    ">",
    ">=",
    "and",
    "or",
    "in",
] + ["not in"]
FILTERS = [
    "abs",
    "capitalize",
    "default(E)",
    "default(E,true)",
    "dictsort",
    "e",
    "first",
    "float",
    "indent",
    "indent(2,true)",
    "int",
    "items|list",
    "join",
    "join(E)",
    "last",
    "length",
    "list",
    "lower",
    "map('string')|list",
    "map(attribute='role')|list",
    "max",
    "min",
    "reject|list",
    "reject('equalto',E)|list",
    "rejectattr('content')|list",
    "replace(E,E)",
    "reverse|list",
    "safe",
    "select('string')|list",
    "selectattr('role','==',E)|list",
    "sort",
    "sort(reverse=true)",
    "string",
    "sum",
    "title",
    "tojson",
    "tojson(indent=2)",
    "tojson(ensure_ascii=true,sort_keys=true)",
    "trim",
    "trim(E)",
    "unique|list",
    "upper",
]
TESTS = [
    "boolean",
    "defined",
    "even",
    "false",
    "float",
    "integer",
    "iterable",
    "mapping",
    "none",
    "number",
    "odd",
    "sequence",
    "string",
    "true",
    "undefined",
    "divisibleby(E)",
    "in(E)",
    "sameas(true)",
]
POSTFIXES = [
    "[E]",
    "[E:]",
    "[:E]",
    "[::E]",
    "[E:E:E]",
    ".role",
    ".z",
    ".0",
    ".get(E)",
    ".get(E,E)",
    ".items()|list",
    ".keys()|list",
    ".values()|list",
    ".strip()",
    ".lstrip(E)",
    ".rstrip(E)",
    ".split()",
    ".split(E)",
    ".split(E,1)",
    ".split(none,1)",
    ".upper()",
    ".title()",
    ".capitalize()",
    ".startswith(E)",
    ".endswith(E)",
    ".replace(E,E)",
    ".join(E)",
    ".find(E)",
    ".count(E)",
]
STATEMENTS = [
    "<if E>B<elif E>B<else>B<endif>",
    "<for x in E>{{ loop.index }}{{ loop.previtem }}{{ x }}B<else>B<endfor>",
    "<for k, v in d.items() if E>{{ loop.last }}<set n = k>B<endfor>{{ n }}",
    "<for x in xs>B<if E><break><endif><if E><continue><endif>B<else>B<endfor>",
    "<set s = E>",
    "<set s>B<endset>",
    "<set ns = namespace(a=E)><for x in xs><set ns.a = [ns.a, x]><endfor>{{ ns.a }}",
    "<generation>B<endgeneration>",
    "{# note #}",
    "{#- note -#}",
]


def expression(dice, depth):
    if depth == 0 or dice.random() < 0.1:
        return dice.choice(ATOMS)
    form = dice.choice(
        [
            f"E {dice.choice(OPERATORS)} E",
            f"E|{dice.choice(FILTERS)}",
            f"(E)|{dice.choice(FILTERS)}",
            # Jinja2 folds constants by laxer rules than it runs by. `n` prevents that.
            f"(n and (E)){dice.choice(POSTFIXES)}",
            f"(E is {dice.choice(['', 'not '])}{dice.choice(TESTS)})",
            dice.choice(["E if E else E", "(E if E)", "not E", "-E", "[E, E]", "{'a': E}"]),
        ]
    )
    return re.sub(r"\bE\b", lambda _: expression(dice, dice.randrange(depth)), form)


def block(dice, depth):
    def sign():
        return dice.choice(["", "", "-", "+"])

    def space():
        return dice.choice(["", "", " ", "\n", "\n  ", " \r\n\t", "t\n", "\n\n"])

    if depth == 0:
        return space() + dice.choice(["text", "{{ s }}", "{{- n -}}", ""]) + space()
    form = re.sub(
        "<(.*?)>",
        lambda tag: f"{space()}{{%{sign()} {tag[1]} {sign()}%}}{space()}",
        dice.choice(STATEMENTS),
    )
    form = re.sub(r"\bE\b", lambda _: f"({expression(dice, 1)})", form)
    return re.sub("B", lambda _: block(dice, dice.randrange(depth)), form)


@pytest.mark.parametrize("kind", ["expressions", "statements"])
def test_random_templates_give_jinja2_s_text_or_are_refused_by_name(kind, request):
    dice = random.Random(1)
    count = 100 * request.config.option.mutations
    if kind == "expressions":
        sources = [f"{{{{ {expression(dice, 3)} }}}}" for _ in range(count)]
    else:
        sources = [block(dice, 3) + block(dice, 1) for _ in range(count // 4)]
    answers = dict(zip(sources, ours((source, VARIABLES) for source in sources), strict=True))
    wrong = {
        source: (got, expected)
        for source, got in answers.items()
        if not re.search("not implemented|limit", got.get("error", ""))
        and got.get("text") != (expected := theirs(source, VARIABLES))
    }
    assert not wrong, "\n".join(f"{key!r}: {wrong[key]}" for key in sorted(wrong, key=len)[:20])
    assert sum("text" in got for got in answers.values()) > 0.4 * len(answers)


GROW = (
    "{% set ns = namespace(x=START) %}{% for i in range(99999) %}{% set ns.x = NEXT %}{% endfor %}"
)
HOSTILE = {
    "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}": "time and",
    "{% macro f(n) %}{{ f(n - 1) if n }}{{ f(n - 1) if n }}{% endmacro %}{{ f(60) }}": "time and",
    "{{ 'a' * 10**12 }}": "time and memory",
    GROW.replace("START", "'a'").replace("NEXT", "ns.x + ns.x"): "time and memory",
    GROW.replace("START", "[]").replace("NEXT", "[ns.x]"): "nests deeper",
    GROW.replace("START", "{}").replace("NEXT", "{'a': ns.x.get}"): "nests deeper",
    GROW.replace("START", "[]").replace("NEXT", "[ns.x, ns.x]").replace("99999", "99")
    + "{{ ns.x == ns.x }}": "time and memory",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "nests deeper",
    "{{ " + "(" * 99999 + " }}": "not closed|unexpected|expected",
    "{{ " + "(" * 99999 + "1" + ")" * 99999 + " }}": "nests deeper",
    "{{ " + "-" * 99999 + "1 }}": "nests deeper",
    "{{ 1" + " + 1" * 99999 + " }}": "nests deeper",
    "{% if 1 %}" * 9999: "nests deeper",
    "{{ 'a' * 2000000 }}": "limit on size",
    "a" * 2**21: "longer than the limit",
    "{{ range(10**9) }}": "limit of 100000",
    "{{ 9**99 }}": "64 bits",
    "{{ ''.__class__.__mro__ }}": "undefined '__class__'",
    "{% include '/etc/passwd' %}": "the tag 'include' is not implemented",
    "\n\n{{ 'a' | wordwrap }}": "line 3: the filter 'wordwrap' is not implemented",
    "{{ raise_exception('Roles must alternate') }}": "^Roles must alternate$",
}


def test_a_hostile_or_unknown_template_is_refused_by_name():
    for (source, cause), got in zip(HOSTILE.items(), ours((s, {}) for s in HOSTILE), strict=True):
        assert re.search(cause, got.get("error", "")), (source[:100], str(got)[:200])
