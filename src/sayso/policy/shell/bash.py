"""A strict parser for Bash. What it does not know, or what shells disagree on, it reports as such.

tree-sitter's grammar is not used because it is made for editors. It forgives what Bash refuses, groups
`a && b 2>&1 | c` wrongly, and fails on common lines such as `python - <<EOF 2>&1 | tail`.
"""

from __future__ import annotations

import re

from sayso.policy.shell.pitfalls import is_number, joins_delimiter, may_end_substitution
from sayso.policy.shell.scanner import Findings, NotBash, Scanner
from sayso.policy.shell.syntax import (
    Block,
    Chain,
    Compound,
    CompoundKind,
    Piece,
    Pipeline,
    RawWord,
    Redirect,
    Simple,
    negated,
    plain_text,
)

MOST_COMMANDS = 500
_END = r"(?=[ \t\n;&|<>()]|\\\n[ \t]|\Z)"
_KEYWORD = re.compile(
    r"(?:if|then|elif|else|fi|while|until|for|in|do|done|case|esac|function|select|coproc|[{}]|\[\[|\]\])"
    + _END
)
_KINDS: dict[str, CompoundKind] = {"(": "subshell", "{": "group", "until": "while", "function": "function"}
_KINDS |= {"if": "if", "while": "while", "for": "for", "case": "case"}
_CLOSERS = frozenset({"then", "elif", "else", "fi", "do", "done", "esac", "}"})
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_COMMENT = re.compile(r"#[^\n]*")
_NEGATION = re.compile(r"![ \t]")
_TIMED_GROUP = re.compile(r"time[ \t]+(?=[({]|(?:for|while|until|if)\s)")
_FUNCTION = re.compile(r"function[ \t]+[\w:.-]+(?:[ \t]*\([ \t]*\))?|[\w:.-]+[ \t]*\([ \t]*\)", re.A)
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*" + _END, re.A)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(?:\[\w+\])?\+?=", re.A)
_SUBSCRIPT = re.compile(r"[A-Za-z_]\w*\[", re.A)
_REDIRECT = re.compile(r"([0-9]?)(<<<|<<-|<<|<>|<&|>>|>&|>\||[<>](?!\())|()(&>>?)")
_ODD_DESCRIPTOR = re.compile(r"(?:\{\w+\}|[0-9]{2,})[<>]")
_TEST_OPERATOR = re.compile(r"&&|\|\||[()|]|[<>](?!\()")
_CASE_END = re.compile(r";;&?|;&")
_NUMERIC_TESTS = frozenset({"-eq", "-ne", "-lt", "-le", "-gt", "-ge"})


def parse(script: str) -> tuple[Block, Findings]:
    """After a syntax error the tree is empty, but the commands before the error are still found."""
    findings = Findings()
    if _CONTROL.search(script):
        findings.doubt()
    try:
        return _Parser(script, findings).script(), findings
    except (NotBash, RecursionError):
        findings.doubt()
        return [], findings


class _Parser(Scanner):
    def __init__(self, source: str, findings: Findings, enclosing: list[Compound] | None = None) -> None:
        super().__init__(source, findings)
        self._enclosing = enclosing or []
        # Here-documents whose bodies start after the next line end: delimiter, is it quoted, redirection.
        self._awaited: list[tuple[str, bool, Redirect]] = []
        self._in_substitution = False

    def script(self) -> Block:
        block = self._block()
        if self.at < len(self.source) or self._awaited:
            raise NotBash
        return block

    def inner_script(self, source: str) -> Block:
        return _Parser(source, self.findings, self._enclosing).script()

    def substitution(self) -> Block:
        start, outer = self.at, (self._awaited, self._in_substitution)
        self._awaited, self._in_substitution = [], True
        block = self._block()
        if self._awaited or not self.take(")") or (outer[0] and "\n" in self.source[start : self.at]):
            raise NotBash
        self._awaited, self._in_substitution = outer
        return block

    def _keyword(self) -> str:
        found = _KEYWORD.match(self.source, self.at)
        return found[0] if found else ""

    def _accept(self, keyword: str) -> bool:
        return self._keyword() == keyword and self.take(keyword)

    def _expect(self, keyword: str) -> None:
        if not self._accept(keyword):
            raise NotBash

    def _skip_comment(self) -> None:
        self.skip_blanks()
        comment = self.scan(_COMMENT)
        if self._in_substitution and re.search(r"[()'\"`]", comment):
            self.findings.doubt()  # macOS's Bash 3.2 matches brackets and quotes even here

    def _skip_lines(self) -> None:
        self._skip_comment()
        while self.take("\n"):
            awaited, self._awaited = self._awaited, []
            for delimiter, quoted, redirect in awaited:
                self._here_document(delimiter, quoted, redirect)
            self._skip_comment()

    def _block(self) -> Block:
        self.findings.descend()
        block: Block = []
        while True:
            self._skip_lines()
            if self.at == len(self.source) or self.sees((")", ";;", ";&")) or self._keyword() in _CLOSERS:
                break
            pipelines = self._chain()
            background = self.take("&")
            block.append(Chain(pipelines, background))
            if not (background or self.sees("\n") or (not self.sees((";;", ";&")) and self.take(";"))):
                break
        self.findings.depth -= 1
        return block

    def _body(self) -> Block:
        block = self._block()
        if not block:
            raise NotBash
        return block

    def _chain(self) -> list[Pipeline]:
        pipelines = [self._pipeline("")]
        while self.sees(("&&", "||")):
            operator = self.source[self.at : self.at + 2]
            self.at += 2
            self._skip_lines()
            pipelines.append(self._pipeline(operator))
        return pipelines

    def _pipeline(self, operator: str) -> Pipeline:
        is_negated = False
        while self.scan(_NEGATION):
            is_negated = not is_negated
            self.skip_blanks()
        self.scan(_TIMED_GROUP)
        commands = [self._command()]
        while not self.sees("||") and self.take("|"):
            if self.take("&"):
                commands[-1].redirects.append(Redirect("2", ">&", [Piece("text", "1")]))
            self._skip_lines()
            commands.append(self._command())
        return Pipeline(commands, is_negated, operator)

    def _command(self) -> Simple | Compound:
        keyword = self._keyword()
        command: Simple | Compound
        if keyword == "[[" or self.sees("(("):
            command = self._test() if keyword else self._sum()
        elif keyword or self.sees("(") or _FUNCTION.match(self.source, self.at):
            command = self._compound(keyword)
        else:
            return self._simple()
        self._skip_comment()
        while self._redirect(command.redirects):
            self._skip_comment()
        return command

    def _new_simple(self) -> Simple:
        if len(self.findings.commands) >= MOST_COMMANDS:
            raise NotBash
        command = Simple()
        command.enclosing = self._enclosing
        self.findings.commands.append(command)
        return command

    def _simple(self) -> Simple:
        command = self._new_simple()
        start, after_redirect = self.at, False
        while True:
            before = self.at
            if self._redirect(command.redirects):
                # Its text leaves out the redirections that follow a word, so that a rule sees `git push`.
                after_redirect = bool(command.words or command.assignments)
            elif not self._word_or_assignment(command):
                break
            elif command.redirects and command.redirects[-1].operator.startswith("&"):
                self.findings.doubt()  # dash reads `a &>f b` as two commands
            elif after_redirect:
                command.text += " " + self.source[before : self.at]
            if not after_redirect:
                command.text = self.source[start : self.at]
            self._skip_comment()
        if self.at == start:
            self.findings.commands.remove(command)
            raise NotBash
        return command

    def _word_or_assignment(self, command: Simple) -> bool:
        assignment = "" if command.words else self.scan(_ASSIGNMENT)
        if not command.words and not assignment and _SUBSCRIPT.match(self.source, self.at):
            raise NotBash  # Bash reads on to the closing bracket, past blanks and operators
        word = self.word()
        if self.sees("(") and self.source[self.at - 1] == "=":
            word.append(self._array())
        if assignment:
            name = assignment.removesuffix("=").removesuffix("+")
            self.findings.understood &= name.isidentifier()
            earlier = [Piece("variable", name, quoted=True)] if assignment.endswith("+=") else []
            command.assignments.append((name, earlier + word))
        elif word:
            command.words.append(word)
        return bool(assignment or word)

    def _array(self) -> Piece:
        self.findings.understood = False
        self.at += 1
        body: Block = []
        self._skip_lines()
        while not self.take(")"):
            body += [chain for piece in self._required_word() for chain in piece.body or ()]
            self._skip_lines()
        return Piece("other", body=body)

    def _required_word(self) -> RawWord:
        self._skip_comment()
        word = self.word()
        if not word:
            raise NotBash
        return word

    def _redirect(self, redirects: list[Redirect]) -> bool:
        if _ODD_DESCRIPTOR.match(self.source, self.at):
            self.findings.understood = False
        found = _REDIRECT.match(self.source, self.at)
        if found is None:
            return False
        self.at = found.end()
        descriptor, operator = found[1] or "", found[2] or found[4]
        self.skip_blanks()
        if (
            operator.endswith("&")
            and self.sees("-")
            and self.source[self.at + 1 : self.at + 2] not in " \t\n;|&)"
        ):
            raise NotBash  # Bash ends the word after the dash
        word = self._required_word()
        if operator in ("<<", "<<-"):
            delimiter = plain_text(word)
            if not delimiter or not re.fullmatch(r"[\w .-]+", delimiter):
                raise NotBash
            redirects.append(Redirect(descriptor, operator, []))
            self._awaited.append((delimiter, any(piece.quoted for piece in word), redirects[-1]))
        else:
            redirects.append(Redirect(descriptor, operator, word))
        return True

    def _here_document(self, delimiter: str, quoted: bool, redirect: Redirect) -> None:
        indent = r"\t*" if redirect.operator == "<<-" else ""
        end = re.compile(rf"^{indent}{re.escape(delimiter)}$\n?", re.M).search(self.source, self.at)
        if end is None:
            raise NotBash
        body, self.at = self.source[self.at : end.start()], end.end()
        if self._in_substitution and may_end_substitution(body, delimiter):
            self.findings.doubt()
        if quoted:
            redirect.target.append(Piece("text", body, quoted=True))
            return
        if "\\\n" in body and joins_delimiter(body, delimiter):
            self.findings.doubt()
        redirect.target.extend(_Parser(body, self.findings, self._enclosing).quoted_text(closing=""))

    def _test(self) -> Simple:
        """Reads `[[ ... ]]`."""
        command, start = self._new_simple(), self.at
        self.at += 2
        command.words.append([Piece("text", "[[", quoted=True)])
        self.skip_blanks()
        while not self._accept("]]"):
            operator = self.scan(_TEST_OPERATOR)
            command.words.append([Piece("text", operator)] if operator else self._required_word())
            self.skip_blanks()
        command.text = self.source[start : self.at]
        for at, word in enumerate(command.words):
            # Numeric tests evaluate their operands as arithmetic.
            if plain_text(word) in _NUMERIC_TESTS:
                self.findings.understood &= all(map(is_number, command.words[at - 1 : at + 2 : 2]))
        return command

    def _sum(self) -> Simple:
        """Reads `(( ... ))`."""
        command, start = self._new_simple(), self.at
        command.assignments.append(("", [self.arithmetic()]))
        command.text = self.source[start : self.at]
        self.findings.understood = False
        return command

    def _compound(self, keyword: str) -> Compound:
        kind = _KINDS.get(keyword or ("(" if self.sees("(") else "function"))
        if kind is None:
            raise NotBash
        command = Compound(kind)
        outer, count = self._enclosing, len(self.findings.commands)
        self._enclosing = [*outer, command]
        self.findings.descend()
        if command.kind == "function":
            self._function(command)
        else:
            self.at += len(keyword or "(")
            readers = {"if": self._if, "while": self._while, "for": self._for, "case": self._case}
            readers.get(command.kind, self._group)(command)
        if keyword == "until":
            command.blocks[0] = negated(command.blocks[0])
        if len(self.findings.commands) == count:
            raise NotBash
        command.first = self.findings.commands[count]
        self.findings.depth -= 1
        self._enclosing = outer
        return command

    def _group(self, command: Compound) -> None:
        command.blocks.append(self._body())
        if not (self.take(")") if command.kind == "subshell" else self._accept("}")):
            raise NotBash

    def _function(self, command: Compound) -> None:
        self.findings.understood = False  # it can stand in for any program
        if not self.scan(_FUNCTION):
            raise NotBash
        self._skip_lines()
        command.blocks.append([Chain([Pipeline([self._command()], False, "")], False)])

    def _if(self, command: Compound) -> None:
        while not command.blocks or self._accept("elif"):
            command.blocks.append(self._body())
            self._expect("then")
            command.blocks.append(self._body())
        if self._accept("else"):
            command.blocks.append(self._body())
        self._expect("fi")

    def _while(self, command: Compound) -> None:
        command.blocks.append(self._body())
        self._loop_body(command)

    def _loop_body(self, command: Compound) -> None:
        self._expect("do")
        command.blocks.append(self._body())
        self._expect("done")

    def _for(self, command: Compound) -> None:
        self.skip_blanks()
        if self.sees("(("):
            self._sum()
        else:
            command.variable = self.scan(_IDENTIFIER)
            if not command.variable:
                raise NotBash
            # The loop is a command of its own, because it assigns a variable, and that could be PATH.
            self._new_simple().text = f"for {command.variable}"
            self._skip_lines()
            if self._accept("in"):
                self._skip_comment()
                while word := self.word():
                    command.words.append(word)
                    self._skip_comment()
            else:
                command.words.append([Piece("variable", "@")])
        self.skip_blanks()
        self.take(";")
        self._skip_lines()
        self._loop_body(command)

    def _case(self, command: Compound) -> None:
        if self._in_substitution:
            self.findings.doubt()  # Bash 3.2 ends the substitution at the first pattern's bracket
        command.words.append(self._required_word())
        self._skip_lines()
        self._expect("in")
        self._skip_lines()
        while not self._accept("esac"):
            self.take("(")
            while True:
                command.words.append(self._required_word())
                self.skip_blanks()
                if not self.take("|"):
                    break
            if not self.take(")"):
                raise NotBash
            command.blocks.append(self._block())
            if not self.scan(_CASE_END) and self._keyword() != "esac":
                raise NotBash
            self._skip_lines()
