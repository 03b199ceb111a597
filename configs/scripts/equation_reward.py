#!/usr/bin/env python3
"""The reward of grpo.toml: 1 for one operation on the problem's numbers that gives its answer."""

import json
import operator
import re
import sys

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def is_right(expression: str, problem: str, answer: float) -> bool:
    parts = re.fullmatch(r"\s*([0-9]+) *([-+*/]) *([1-9][0-9]*)\s*", expression)
    if not parts or not {parts[1], parts[3]} <= set(re.findall("[0-9]+", problem)):
        return False
    return bool(OPERATORS[parts[2]](int(parts[1]), int(parts[3])) == answer)


for line in sys.stdin:
    sample = json.loads(line)
    row = sample["row"]
    print(is_right(sample["completion"], f"{row['Body']} {row['Question']}", row["Answer"]))
