"""Expanding a command's words as far as its text allows.

tree-sitter leaves some substitutions as plain text and splits some words in two. So every piece of
plain text is checked for what bash would expand, and pieces that touch are joined again.
"""

import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from signoff.effects.findings import NUMBER, UNKNOWN, NotUnderstood
from signoff.effects.names import is_glob, is_listed
from signoff.effects.shell.servers import OWN_PROCESS
from signoff.effects.shell.state import ANYTHING, Shell, State, Word, is_number

MAX_WORDS = 1_000
_MAX_LENGTH = 200_000

# Marks for the characters that were not quoted, and so keep their meaning.
_OPEN, _COMMA, _CLOSE, _SPLIT, _GLOB, _LOOSE = MARKS = "\2\3\4\5\6\16"
_MARK = str.maketrans({"{": _OPEN, ",": _COMMA, "}": _CLOSE} | {c: _GLOB + c for c in "*?["})
_UNMARK = str.maketrans({_OPEN: "{", _COMMA: ",", _CLOSE: "}", _GLOB: None, _LOOSE: None})
_BRACES = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")

_PLAIN = re.compile(r"[\w@%+=:,./^-]+|~[\w./-]*")
_BARE = re.compile(r"""(?:\\.|[^\\\s$`'"<>|&;()])*+""", re.DOTALL)
_EXPANDS = re.compile(r"""\\.|`|\$[\w({\[@*#?$!-]""", re.DOTALL)
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*|[0-9@*#?$!-])", re.ASCII)
_PARAMETER = re.compile(
    r"""\$\{(\#?)(\w+|[@*\#?])(\[(?:[@*]|[0-9]+)\])?
    (?: (:?[-+?]|\#\#?|%%?|//?|\^\^?|,,?) ((?:[^$`\\{}()<>'"]|\$\w+|"[\w ./-]*")*+)
      | (:[0-9]+(?::[0-9]+)?) )?\}""",
    re.VERBOSE | re.ASCII,
)
_PRINTS_A_NUMBER = re.compile(
    r"date(?: -u)? [\"']?\+(?:%[YmdHMSsNF]|[0-9_T-])+[\"']?|seq(?: [0-9]+)+|nproc|id -[ug]"
    r"|[^;&|\n#\\]*(?:\|[^;&|\n#\\]+)*\| *wc -[lcw]|wc -[lcw] *< *[\w\"$./-]+"
    r"""|grep -n (?:'[^'-][^']*'|"[^"$`\\-][^"$`\\]*") [\w./][\w./-]*"""
    r"(?: \| head -1)? \| cut -d: -f1(?: \| head -1)?"
)
_MAKES_A_TEMPORARY = re.compile(r"mktemp(?: -d)?(?: (?:-t |/tmp/|--suffix=\.)\w[\w.-]*)?")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


class Expander:
    """Expands the words of one text. `substitute` reads the commands inside `$(…)`."""

    def __init__(
        self, shell: Shell, source: bytes, substitute: Callable[[Node, State], object]
    ) -> None:
        self._shell, self._source, self._substitute = shell, source, substitute

    def text(self, node: Node) -> str:
        """A node as it is written."""
        text = self._source[node.start_byte : node.end_byte].decode()
        self._shell.count_text(text)
        return text

    def words(self, nodes: list[Node], state: State) -> list[Word]:
        """The words that a run of nodes expands to."""
        groups: list[list[Node]] = []
        end = -1
        for node in nodes:
            if groups and not self._source[end : node.start_byte].replace(b"\\\n", b""):
                groups[-1].append(node)
            else:
                groups.append([node])
            end = node.end_byte
        words: list[Word] = []
        for group in groups:
            if len(group) == 1 and _PLAIN.fullmatch(text := self.text(group[0])):
                words.append(Word(text))
                continue
            for marked in _expand_braces(self._marked(group, state, split=True)):
                self._shell.count_text(marked)
                fields = marked.split(_SPLIT)
                words += [_word(each) for each in fields if each or len(fields) == 1]
            if len(words) > MAX_WORDS:
                break
        if len(words) > MAX_WORDS:
            raise NotUnderstood(f"a command has more than {MAX_WORDS:,} words")
        return words

    def value(self, node: Node, state: State) -> Word:
        """The value of an assignment, which is neither split nor matched against files."""
        marked = self._marked([node], state, split=False)
        return Word(marked.translate(_UNMARK), glob=_GLOB in marked)

    def _marked(self, nodes: list[Node], state: State, split: bool) -> str:
        pieces = [p for n in nodes for p in (n.children if n.type == "concatenation" else [n])]
        marked, dollar = "", False
        for index, piece in enumerate(pieces):
            kind, text = piece.type, self.text(piece)
            if index and self._source[pieces[index - 1].end_byte : piece.start_byte].strip(b"\\\n"):
                raise NotUnderstood("a word cannot be read", text)
            if dollar:
                name = _VARIABLE.match("$" + text)
                if not name or kind not in ("word", "number"):
                    raise NotUnderstood("a word cannot be read", "$" + text)
                marked += _unquoted(self._variable(name[1], state), split)
                text, dollar = text[len(name[1]) :], False
            if kind == "$" and text == "$" and index + 1 < len(pieces):
                dollar = True
            elif kind == "raw_string":
                marked += text[1:-1]
            elif kind == "string":
                marked += self.quoted(piece, piece.start_byte + 1, piece.end_byte - 1, state)
            elif kind == "ansi_c_string":
                marked += re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], UNKNOWN), text[2:-1])
            elif kind == "brace_expression" and re.fullmatch(r"\{[0-9]+\.\.[0-9]+\}", text):
                marked += _GLOB + NUMBER
            elif kind.endswith(("expansion", "substitution")):
                following = self._source[piece.end_byte : piece.end_byte + 2]
                if kind == "simple_expansion" and following.startswith((b"{", b"\\\n")):
                    raise NotUnderstood("a word cannot be read", text)
                marked += _unquoted(self._expansion(piece, text, state), split)
            elif text == "$" or _BARE.fullmatch(text):
                marked += _bare(text)
            else:
                raise NotUnderstood("a word cannot be read", text)
            if len(marked) > _MAX_LENGTH:
                raise NotUnderstood("a word expands to too much")
        return marked

    def quoted(self, node: Node, start: int, end: int, state: State) -> str:
        """The text between double quotes, or of a here-document whose delimiter is not quoted."""
        marked = ""
        for child in node.children:
            if child.type.endswith(("expansion", "substitution")):
                text = self.text(child)
                marked += self._between(start, child.start_byte, node, state)
                marked += text[: len(text) - len(text.lstrip())]
                value = self._expansion(child, text.lstrip(), state)
                several = value.splits and "@" in text and child.type != "command_substitution"
                marked += _GLOB * value.glob + _LOOSE * several + value.text
                start = child.end_byte
                if len(marked) > _MAX_LENGTH:
                    raise NotUnderstood("a word expands to too much")
        return marked + self._between(start, end, node, state)

    def _between(self, start: int, end: int, parent: Node, state: State) -> str:
        text = self._source[start:end].decode()
        self._shell.count_text(text)
        escapable = '$`\\"' if parent.type == "string" else "$`\\"

        def replace(found: re.Match[str]) -> str:
            if found[0][0] == "\\":
                return found[0][1] if found[0][1] in escapable else found[0].replace("\\\n", "")
            name = _VARIABLE.match(text, found.start()) or _PARAMETER.match(text, found.start())
            if not name:
                raise NotUnderstood("a substitution cannot be read", text[found.start() :])
            self._variable(name[1] if name.re is _VARIABLE else name[2], state)
            return UNKNOWN

        if "$\\\n" in text:
            raise NotUnderstood("a substitution cannot be read", text)
        return _EXPANDS.sub(replace, text)

    def _expansion(self, node: Node, text: str, state: State) -> Word:
        if node.type == "simple_expansion" and (simple := _VARIABLE.match(text)):
            value = self._variable(simple[1], state)
            return value._replace(text=value.text + text[simple.end() :])
        if node.type == "expansion" and (parameter := _PARAMETER.fullmatch(text)):
            length, name, index, operator, operand, part = parameter.groups()
            if length or name == "PIPESTATUS":
                return Word(NUMBER)
            for inner in _VARIABLE.findall(operand or ""):
                self._variable(inner, state)
            if (name, operator, operand) == (
                "TMPDIR",
                ":-",
                "/tmp",
            ) and name not in state.variables:
                return Word(operand)
            value = ANYTHING if operator in ("+", ":+") else self._variable(name, state)
            if operator == "%" and not is_glob(operand) and value.text.endswith(operand):
                return value._replace(text=value.text.removesuffix(operand))
            return ANYTHING if index or operator or part else value
        if node.type == "arithmetic_expansion" and text.startswith("$(("):
            self.arithmetic(text[3:-2], state)
            return Word(NUMBER)
        if node.type == "process_substitution":
            self._substitute(node, state)
            return Word("/dev/stdin")
        if node.type == "command_substitution":
            return self._output(node, text, state)
        raise NotUnderstood("a substitution cannot be read", text)

    def _output(self, node: Node, text: str, state: State) -> Word:
        inner = text[1:-1] if text.startswith("`") else text[2:-1]
        # Between backticks, bash unescapes the text before it parses it.
        escapes = text.startswith("`") and ("\\" in inner or "`" in inner)
        if escapes or text.startswith(("$((", "$`")):
            raise NotUnderstood("a substitution cannot be read", text)
        self._substitute(node, state)
        place = self._shell.findings.place
        if inner == "pwd":
            return self._variable("PWD", state)
        if _MAKES_A_TEMPORARY.fullmatch(inner) and place.temporary:
            return Word(f"{place.temporary[0]}/tmp.{NUMBER}")
        if len(inner) < 500 and _PRINTS_A_NUMBER.fullmatch(inner):
            return Word(NUMBER)
        alone = node.named_child_count == 1 and not re.search(r"&&|\|\|", inner)
        return (alone and self._shell.printed) or Word(UNKNOWN)

    def arithmetic(self, text: str, state: State) -> None:
        """Raise NotUnderstood unless it is all numbers: bash runs substitutions in other values."""
        names = re.findall(r"[A-Za-z_]\w*", text)
        plain = re.fullmatch(r"(?:[\w\s+*/%()<>!&|?:,-]|[=!<>]=|\$(?=\w))*+", text)
        if not plain or not all(is_number(self._variable(name, state)) for name in names):
            raise NotUnderstood("arithmetic is done on what may not be a number", text)

    def _variable(self, name: str, state: State) -> Word:
        if name in state.variables:
            return state.variables[name]
        if name == "!":
            return OWN_PROCESS
        if name in ("?", "$", "#", "RANDOM", "SECONDS", "UID"):
            return Word(NUMBER)
        if name == "HOME":
            return Word(UNKNOWN if state.away else self._shell.findings.place.home or "~")
        if name == "PWD" and len(state.cwds) == 1:
            return Word(next(iter(state.cwds)))
        if is_listed(name, "variables", "secret"):
            action = self._shell.begin("a variable")
            action.secrets = True
            action.objects["Uses"] = [f"${name}"]
        return ANYTHING if name in ("@", "*") else Word(UNKNOWN)


def _bare(text: str) -> str:
    parts = re.split(r"\\(.)", text, flags=re.DOTALL)
    return "".join(
        part.replace("\n", "") if index % 2 else part.translate(_MARK)
        for index, part in enumerate(parts)
    )


def _unquoted(value: Word, split: bool) -> str:
    if not split:
        return _GLOB * value.glob + value.text
    marks = _GLOB * (value.glob or is_glob(value.text)) + _LOOSE * (UNKNOWN in value.text)
    fields = re.split(r"[ \t\n]+", value.text)
    # An empty value leaves no word behind.
    return _SPLIT.join(marks + each if each else "" for each in fields) or _LOOSE + UNKNOWN


def _word(marked: str) -> Word:
    return Word(marked.translate(_UNMARK), _GLOB in marked, _LOOSE in marked)


def _expand_braces(marked: str) -> Iterator[str]:
    pending, steps = [marked], 0
    while pending:
        text = pending.pop()
        braces = _BRACES.search(text)
        if not braces:
            yield text
            continue
        choices = braces[1].split(_COMMA)
        steps += 1 + len(choices) * len(text) // 1_000
        if steps > MAX_WORDS or len(choices) > 100 or (len(choices) == 1 and ".." in braces[1]):
            raise NotUnderstood("braces cannot be expanded", text.translate(_UNMARK))
        if len(choices) == 1:
            choices = ["{" + braces[1] + "}"]
        pending += [text[: braces.start()] + each + text[braces.end() :] for each in choices[::-1]]
