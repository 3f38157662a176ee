"""Simple commands from tree-sitter's parse of Bash.

The grammar is made for editors and forgives too much. So only listed node kinds count as understood, and
the text in and between the leaves is checked for anything that Bash would read another way.
"""

from __future__ import annotations

import glob
import re
from itertools import pairwise
from time import monotonic

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from sayso.policy.shell.words import ANYTHING, SimpleCommand, Word

_BASH = Language(tree_sitter_bash.language())
_SECONDS, _CHUNK = 0.5, 256
_MOST_MARKS = 2000  # one step of the parser's recovery can be quadratic in these, and cannot be interrupted
_MOST_NODES = 10_000

_SEQUENCES = {"program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "do_group"}
_SEQUENCES |= {"if_statement", "elif_clause", "else_clause", "while_statement"}
_SIMPLE = {"command", "declaration_command", "unset_command", "test_command"}
_SIMPLE |= {"variable_assignment", "variable_assignments"}
_REDIRECTS = {"file_redirect", "herestring_redirect", "heredoc_redirect"}
_STATEMENTS = _SEQUENCES | _SIMPLE | {"redirected_statement", "for_statement", "case_statement"}
_BARE = {"word", "number", "variable_name", "test_operator", "extglob_pattern"}
_MARKS = {";", "&", "&&", "||", "|", "|&", "(", ")", "{", "}", "!", "$(", "`", "<(", ">(", ";;"}
_MARKS |= {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "for", "in", "case", "esac"}

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_GAP = re.compile(rb"(?:[ \t\n]|(?<=[ \t\n])\\\n)*")
_GAP_IN_LINE = re.compile(rb"(?:[ \t]|(?<=[ \t])\\\n)*")
_BARE_TEXT = re.compile(r"""(?:\\[^\n]|[^\s\\'"`$;&|<>()])++\$?|\$""")
_QUOTED_TEXT = re.compile(r"""(?:\\[^\n]|[^\\"`$]|\$(?![\w({\[@*#?$!\\-]))*+""")
_VARIABLE = re.compile(r"\$(?:\w+|[@*#?$!-])|\$\{#?(?:\w+|[@*#?])(?:(?::?[-+?]|##?|%%?)[\w./*:-]*)?\}", re.A)
_SUM = re.compile(r"\$\(\([0-9 +*/%-]*\)\)")  # a variable in arithmetic can hold a command
_ANSI_C = re.compile(r"\$'(?:\\.|[^'\\])*'", re.S)
_HEREDOC = re.compile(r"""(['"]?)([\w.-]+)\1|(\\)([\w.-]+)""", re.A)
_HEREDOC_CODE = re.compile(r"`|\$[(\[]|\$\{(?!\w+\})|\\\n")


def simple_commands(script: str) -> tuple[list[SimpleCommand], bool]:
    """The commands found, and whether they are surely all."""
    if sum(map(script.count, "|&;<>(){}[]`$")) > _MOST_MARKS:
        return [], False
    source = script.encode(errors="replace")
    deadline = monotonic() + _SECONDS

    def read(offset: int, _: object) -> bytes:
        # Recovery from errors can take quadratic time, so the text ends early when the time is up.
        return source[offset : offset + _CHUNK] if monotonic() < deadline else b""

    root = Parser(_BASH).parse(read).root_node
    if monotonic() >= deadline or root.descendant_count > _MOST_NODES:
        return [], False
    reader = _Reader(source)
    reader.require(not root.has_error and not _CONTROL.search(script))
    reader.require(not (source[: root.start_byte] + source[root.end_byte :]).strip(b" \t\n"))
    try:
        reader.statement(root, False)
    except RecursionError:
        reader.understood = False
    return reader.parts, reader.understood


class _Reader:
    def __init__(self, source: bytes) -> None:
        self._source = source
        self.parts: list[SimpleCommand] = []
        self.understood = True

    def require(self, condition: object) -> None:
        if not condition:
            self.understood = False

    def text(self, node: Node) -> str:
        return self._between(node.start_byte, node.end_byte)

    def _between(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")

    def _children(self, node: Node, gap: re.Pattern[bytes] = _GAP_IN_LINE) -> list[Node]:
        children = node.children
        edges = [node.start_byte, *(at for child in children for at in child.byte_range), node.end_byte]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            self.require(gap.fullmatch(self._source, start, end))
        self.require(all(map(self._is_as_named, children)))
        return children

    def _is_as_named(self, node: Node) -> bool:
        """An operator's token can swallow the text before it."""
        return node.is_named or self.text(node).lstrip(" \t\n") == node.type

    def statement(self, node: Node, redirects: bool, extra: tuple[Node, ...] = ()) -> None:
        """`extra` are words after a redirection, which the grammar takes for more file names."""
        kind = node.type
        if kind in _SIMPLE:
            self._command(node, redirects, extra)
        elif kind == "redirected_statement":
            self._redirected(node, redirects, extra)
        elif kind in ("for_statement", "case_statement", "case_item"):
            self.require(not extra)
            self._headed(node, redirects)
        elif kind in _SEQUENCES:
            self.require(not extra)
            self._sequence(node, redirects)
        elif kind in _REDIRECTS:  # $(< file)
            self.require(not self._redirect(node, redirects))
            self.parts.append(SimpleCommand(self.text(node), redirects=True))
        elif kind == "comment":
            before = self._source[node.start_byte - 1 : node.start_byte] if node.start_byte else b""
            self.require(before in b" \t\n;" and "\n" not in self.text(node))
        elif node.is_named:
            self._unknown(node, redirects)
        else:
            self.require(kind in _MARKS and self.text(node) == kind)

    def _unknown(self, node: Node, redirects: bool) -> None:
        """Nothing can allow this, but the commands inside it still say which rule denies it."""
        self.understood = False
        for child in node.named_children:
            self.statement(child, redirects)

    def _sequence(self, node: Node, redirects: bool) -> None:
        children = self._children(node, _GAP)
        for left, right in pairwise(children):
            if left.type in _SIMPLE and right.type in _STATEMENTS:
                self.require(re.search(rb"(?<!\\)\n", self._source[left.end_byte : right.start_byte]))
        for child in children:
            self.statement(child, redirects)

    def _headed(self, node: Node, redirects: bool) -> None:
        children = self._children(node, _GAP)
        if node.type == "for_statement" and len(children) > 1:
            # The loop assigns a variable, and that could be PATH.
            self.parts.append(SimpleCommand(self._between(node.start_byte, children[1].end_byte)))
        for child in children:
            if child.is_named and child.type not in (*_STATEMENTS, "case_item", "comment"):
                self._word(child)
            else:
                self.statement(child, redirects)

    def _redirected(self, node: Node, redirects: bool, extra: tuple[Node, ...]) -> None:
        children = self._children(node)
        body = children[0] if children and children[0].type not in _REDIRECTS else None
        first = len(self.parts)
        words = [word for child in children[body is not None :] for word in self._redirect(child, redirects)]
        later = self.parts[first:]
        del self.parts[first:]
        # The grammar gives `a && b > file` to the whole list; Bash gives it to b.
        while body is not None and body.type in ("list", "pipeline", "negated_command") and body.children:
            *before, body = self._children(body, _GAP)
            for child in before:
                self.statement(child, redirects)
        if body is None:
            self.require(not words and not extra)
            self.parts.append(SimpleCommand(self.text(node), redirects=True))
        else:
            self.statement(body, True, (*words, *extra))
        self.parts += later

    def _redirect(self, node: Node, redirects: bool) -> list[Node]:
        """Reads one redirection, and gives the command's own words that follow it."""
        if node.type == "heredoc_redirect":
            return self._heredoc(node, redirects)
        self.require(node.type in _REDIRECTS)
        words = []
        for child in self._children(node):
            if child.type == "file_descriptor":
                self.require(self.text(child).isascii() and self.text(child).isdigit())
            elif child.is_named:
                words.append(child)
        if any(child.type in ("<&-", ">&-") for child in node.children):
            return words
        for target in words[:1]:
            self._word(target)
        return words[1:]

    def _heredoc(self, node: Node, redirects: bool) -> list[Node]:
        words: list[Node] = []
        start, line_end = None, node.start_byte
        for child in node.children:
            if child.type in ("heredoc_body", "heredoc_end"):
                break
            self.require(_GAP_IN_LINE.fullmatch(self._source, line_end, child.start_byte))
            self.require("\n" not in self.text(child) and self._is_as_named(child))
            line_end = child.end_byte
            if child.type == "heredoc_start":
                start = _HEREDOC.fullmatch(self.text(child))
                self.require(self._source[line_end : line_end + 1] in b" \t\n")
            elif child.type in _REDIRECTS:
                words += self._redirect(child, redirects)
            elif child.type in _STATEMENTS:
                self.statement(child, redirects)
            elif child.type == "file_descriptor":
                self.require(self.text(child).isdigit())
            elif child.is_named:
                words.append(child)
        # The body ends at the first line that is the delimiter and nothing else.
        rest, *lines = self._between(line_end, node.end_byte).split("\n")
        if any(child.type == "<<-" for child in node.children):
            lines = [line.lstrip("\t") for line in lines]
        delimiter = start and (start[2] or start[4])
        self.require(not rest.strip(" \t") and lines[-1:] == [delimiter] and delimiter not in lines[:-1])
        self.require(self._source[node.end_byte : node.end_byte + 1] in b"\n")
        # Inside $( ), a bracket after the delimiter ends it too.
        self.require(not any(line.startswith(delimiter or "") and ")" in line for line in lines))
        if start and not (start[1] or start[3]):
            self.require(not _HEREDOC_CODE.search("\n".join(lines)))
        return words

    def _command(self, node: Node, redirects: bool, extra: tuple[Node, ...]) -> None:
        place, inherited = len(self.parts), redirects
        nodes: list[Node] = []
        children = [node] if node.type == "variable_assignment" else self._children(node)
        for child in children:
            if child.type in _REDIRECTS:
                redirects = True
                nodes += self._redirect(child, inherited)
            elif child.type == "variable_assignment" and not nodes:
                self._word(child)
            else:
                nodes.append(child)
        for left, right in pairwise(children):
            self.require(left.end_byte < right.start_byte or right.type in _REDIRECTS)
        self.require(all(self._source[each.start_byte - 1] in b" \t\n" for each in (*nodes[1:], *extra)))
        words = [self._word(each) for each in (*nodes, *extra)]
        if node.type == "test_command":
            words = [Word(word.text.replace("[[]", "[")) for word in words[:1]]
        text = " ".join(map(self.text, (node, *extra)))
        self.parts.insert(place, SimpleCommand(text, words, redirects=redirects))

    def _word(self, node: Node) -> Word:
        pieces = self._pieces(node)
        if not any(piece.dynamic for piece in pieces):
            return Word("".join(piece.text for piece in pieces))
        bare = "".join(piece.text if piece.dynamic else "x" for piece in pieces)
        if any(piece is ANYTHING for piece in pieces) or re.search(r"\{.*(?:,|\.\.)", bare[:4096]):
            return ANYTHING  # it can split into any number of words
        if not re.search(r"[*?]|\[.*\]", bare[:4096]) and len(bare) <= 4096:
            return Word("".join(piece.text for piece in pieces))
        pattern = "".join(piece.text if piece.dynamic else glob.escape(piece.text) for piece in pieces)
        # Bash's sets have more forms than fnmatch's, and a long glob is slow to compile.
        return ANYTHING if len(pattern) > 256 else Word(re.sub(r"\[.*\]", "*", pattern), dynamic=True)

    def _pieces(self, node: Node) -> list[Word]:
        """A word's stretches of text. Wild ones are unquoted characters that may expand, or `*`."""
        kind, text = node.type, self.text(node)
        if kind in ("concatenation", "command_name", "variable_assignment"):
            return [piece for child in self._children(node, _NO_GAP) for piece in self._pieces(child)]
        if kind in ("unary_expression", "binary_expression"):
            # `-v` and the numeric tests of [[ ]] evaluate their operands.
            self.require(not re.search(r"(?:^|\s)-(?:v|R)\s", text) and not self._in_double_brackets(node))
            return [piece for child in self._children(node) for piece in self._pieces(child)]
        if kind == "raw_string":
            self.require(text.count("'") == 2)
            return [Word(text[1:-1])]
        if kind == "string":
            return self._string(node)
        if (kind in _BARE and not node.children) or not node.is_named:
            self.require(_BARE_TEXT.fullmatch(text) and not self._starts_comment(node))
            self.require(
                not text.endswith("$") or self._source[node.end_byte : node.end_byte + 1] in b" \t\n"
            )
            runs = re.findall(r"\\(.)|([*?\[\]{},]|\.\.)|([^\\*?\[\]{},.]+|\.)", text)
            return [Word(escaped or mark or plain, bool(mark)) for escaped, mark, plain in runs]
        self._expansion(node)
        return [Word("/dev/fd/"), Word("*", True)] if kind == "process_substitution" else [ANYTHING]

    def _starts_comment(self, node: Node) -> bool:
        at = node.start_byte
        return self._source[at : at + 1] == b"#" and self._source[max(at - 1, 0) : at] in b" \t\n;&|()<>`"

    def _in_double_brackets(self, node: Node) -> bool:
        """Whether this is a numeric test inside [[ ]]."""
        operator = node.child_by_field_name("operator")
        if operator is None or self.text(operator) not in ("-eq", "-ne", "-lt", "-le", "-gt", "-ge"):
            return False
        return b"[[" in self._source[: node.start_byte]

    def _string(self, node: Node) -> list[Word]:
        pieces: list[Word] = []
        at = node.start_byte + 1
        self.require(self._source[node.start_byte : at] == b'"')
        for child in (*node.named_children, None):
            if child is not None and child.type == "string_content":
                continue
            # The grammar counts blanks before an expansion as part of it.
            end = node.end_byte - 1 if child is None else child.end_byte - len(self._bare_bytes(child))
            text = self._between(at, end)
            self.require(_QUOTED_TEXT.fullmatch(text))
            pieces.append(Word(re.sub(r'\\([$`"\\])', r"\1", text)))
            if child is not None:
                self._expansion(child)
                pieces.append(ANYTHING if "@" in self.text(child)[:4] else Word("*", True))
                at = child.end_byte
        return pieces

    def _bare_bytes(self, node: Node) -> bytes:
        return self._source[node.start_byte : node.end_byte].lstrip(b" \t\n")

    def _expansion(self, node: Node) -> None:
        kind, text = node.type, self.text(node).lstrip(" \t\n")
        if kind in ("command_substitution", "process_substitution"):
            # Bash ends a backtick at the next one, whatever quotes or comments lie between.
            self.require(text[:1] != "`" or not re.search(r"[`\\#]", text[1:-1]))
            self.require(not text.startswith("$(("))
            for child in self._children(node, _GAP)[1:-1]:
                self.statement(child, False)
        elif kind in _CHECKED:
            if not _CHECKED[kind].fullmatch(text):
                self._unknown(node, False)
        else:
            self._unknown(node, False)


_NO_GAP = re.compile(b"")
_CHECKED = {
    "simple_expansion": _VARIABLE,
    "expansion": _VARIABLE,
    "arithmetic_expansion": _SUM,
    "ansi_c_string": _ANSI_C,
    "brace_expression": re.compile(r"\{[0-9]+\.\.[0-9]+\}"),
}
