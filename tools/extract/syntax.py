"""Finds functions with tree-sitter, and rewrites them without comments or without their names.

All that differs between languages is in queries/LANGUAGE.scm, which captures:

    @function               a definition
    @comment, @string       what to leave out, and what to keep exactly as it is indented
    @CLASS, @FUNC, @VAR     a name where it is declared
    @name                   any name, which is hidden if the function declares it, unless it is
    @foreign                a use that means something else, such as another object's member, or
    @fixed                  a spelling that is never hidden, such as `self`
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import tree_sitter_cpp
import tree_sitter_java
import tree_sitter_python
from tree_sitter import Language, Node, Parser, Query, QueryCursor

GRAMMARS = {
    "cpp": tree_sitter_cpp.language,
    "java": tree_sitter_java.language,
    "python": tree_sitter_python.language,
}

# Replaces the bytes from a start to an end.
Edit = tuple[int, int, bytes]


@cache
def tools_for(language: str) -> tuple[Parser, Query]:
    grammar = Language(GRAMMARS[language]())
    query = Path(__file__).with_name("queries") / f"{language}.scm"
    return Parser(grammar), Query(grammar, query.read_text())


def capture(query: Query, node: Node) -> defaultdict[str, list[Node]]:
    """The nodes under each capture's name, in the order of the text."""
    found = QueryCursor(query).captures(node).items()
    return defaultdict(list, {name: sorted(nodes, key=start_of) for name, nodes in found})


def start_of(node: Node) -> int:
    return node.start_byte


class Function:
    def __init__(self, source: bytes, node: Node, query: Query) -> None:
        self.line = node.start_point.row + 1
        # Python's grammar sees no error in a body that was not indented, and leaves it empty.
        self.is_broken = node.has_error or node.children[-1].child_count == 0
        self._source, self._node, self._captures = source, node, capture(query, node)
        self._tidying = [*self._remove_comments(), *self._dedent()]

    def text(self) -> str:
        return self._render([])

    def obfuscate(self) -> tuple[str, str]:
        """The text with placeholders for the names that it declares, and their dictionary."""
        kinds = {node: kind for kind in ("CLASS", "FUNC", "VAR") for node in self._captures[kind]}
        fixed = {self._spelling(node) for node in self._captures["fixed"]}
        placeholders: dict[bytes, str] = {}
        used: Counter[str] = Counter()
        for node in sorted(kinds, key=start_of):
            name, kind = self._spelling(node), kinds[node]
            if name not in placeholders and name not in fixed:
                placeholders[name] = f"{kind}_{used[kind]}"
                used[kind] += 1

        foreign = set(self._captures["foreign"]) - kinds.keys()
        edits = [
            (node.start_byte, node.end_byte, placeholders[self._spelling(node)].encode())
            for node in self._captures["name"]
            if self._spelling(node) in placeholders and node not in foreign
        ]
        entries = sorted(f"{key} {name.decode()}" for name, key in placeholders.items())
        return self._render(edits), " | ".join(entries)

    def _spelling(self, node: Node) -> bytes:
        return self._source[node.start_byte : node.end_byte]

    def _line_around(self, node: Node) -> tuple[bytes, bytes]:
        """What comes before the node on its first line, and after it on its last."""
        before = self._source[node.start_byte - node.start_point.column : node.start_byte]
        end = self._source.find(b"\n", node.end_byte)
        return before, self._source[node.end_byte : end if end >= 0 else None]

    def _remove_comments(self) -> Iterator[Edit]:
        for comment in self._captures["comment"]:
            before, after = self._line_around(comment)
            if after.strip():
                yield comment.start_byte, comment.end_byte, b" "
            else:
                # A line that held only the comment goes too.
                space = len(before) - len(before.rstrip()) + (not before.strip())
                yield comment.start_byte - space, comment.end_byte + len(after), b""

    def _dedent(self) -> Iterator[Edit]:
        before, _ = self._line_around(self._node)
        margin = re.compile(b"(?<=\n)" + before[: len(before) - len(before.lstrip())])
        for found in margin.finditer(self._source, self._node.start_byte, self._node.end_byte):
            if not any(s.start_byte < found.start() < s.end_byte for s in self._captures["string"]):
                yield found.start(), found.end(), b""

    def _render(self, edits: list[Edit]) -> str:
        pieces, done = [], self._node.start_byte
        for start, end, replacement in sorted(self._tidying + edits):
            if start >= done:  # Else it lies within a comment that has gone.
                pieces += [self._source[done:start], replacement]
                done = end
        return b"".join([*pieces, self._source[done : self._node.end_byte]]).decode()


def find_functions(code: str, language: str) -> Iterator[Function]:
    """Functions and methods, in order. One that is nested in another is part of that one."""
    parser, query = tools_for(language)
    source, done = code.encode(), 0
    for node in capture(query, parser.parse(source).root_node)["function"]:
        if node.start_byte >= done:
            done = node.end_byte
            yield Function(source, node, query)
