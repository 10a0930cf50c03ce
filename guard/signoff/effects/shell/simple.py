"""A simple command: its assignments, redirections and words, and the builtins that keep state."""

import re

from tree_sitter import Node

from signoff.effects import paths
from signoff.effects.findings import NUMBER, UNKNOWN, NotUnderstood
from signoff.effects.shell import running, steps
from signoff.effects.shell.command import touch
from signoff.effects.shell.state import Shell, State, Word, is_number, spaced
from signoff.effects.shell.words import Expander

_WRITES = (">", ">>", ">|", "&>", "&>>", ">&")
_COMPARES_NUMBERS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
# The user's own scripts that put installed programs on the path.
_SET_UP = (
    *(".nvm/nvm.sh", ".cargo/env", ".local/bin/env", ".sdkman/bin/sdkman-init.sh"),
    *(".bashrc", ".bash_profile", ".zshrc", ".zprofile", ".profile"),
    *(f"{name}3/etc/profile.d/conda.sh" for name in ("miniconda", "anaconda", "miniforge")),
)
_EXTENDS_PATH = re.compile(r'PATH="?(?:.*:)?\$(?:PATH|\{PATH\})(?::.*)?"?', re.DOTALL)
_SET = re.compile(r"(?:[-+][euxv]*(?:o (?:pipefail|errexit|nounset|xtrace))? )+")
_READ = re.compile(r"(?:-r |-d  )*((?:[A-Za-z_]\w* )*)")


def read(
    shell: Shell, expander: Expander, source: bytes, step: steps.Step, state: State
) -> tuple[State, State]:
    """Read one simple command. Return the states after its success and after its failure."""
    node = step.node
    kind = node.type if node else ""
    if node is None or kind == "test_command":
        parts = []
    elif kind == "variable_assignment":
        parts = [node]
    else:
        parts = steps.children(node, source, one_line=True)
    assignments, redirects, nodes = [], [], []
    for part in parts:
        if part.type == "variable_assignment":
            assignments.append(part)
        elif part.type.endswith("_redirect"):
            redirects.append(part)
        else:
            nodes += part.children if part.type == "command_name" else [part]
    inner = state
    if redirects or step.redirects:
        inner, extra = redirect(shell, expander, source, redirects + step.redirects, state)
        nodes = sorted(nodes + extra, key=lambda each: each.start_byte)
    words = expander.words(nodes, state)
    if node and kind == "test_command":
        _test(shell, expander, source, node, state)

    name = words[0].text if words else ""
    declares = kind == "declaration_command"
    after = state
    for assignment in assignments:
        variable, value = _assignment(expander, assignment, after)
        if _EXTENDS_PATH.fullmatch(expander.text(assignment)):
            _extend_path(shell, value, state)
            inner, after = inner._replace(venv=False), after._replace(venv=False)
        elif not (name == "read" and variable == "IFS"):
            shell.set_variable(variable, value, name == "export" or bool(name and not declares))
        after = after.assign(variable, value)
    if not words:
        return after, after
    if declares or kind == "unset_command":
        after = _declare(shell, words, after, bool(assignments))
        return after, after
    if name in _BUILTINS:
        shell.begin(name)
        shell.findings.commands.add(name)
        after = _BUILTINS[name](shell, words[1:], inner)
        after = after._replace(stdin=state.stdin, listed=state.listed)
        if name in ("source", "."):  # The environment that it would activate may not be there.
            return after, after._replace(venv=after.venv and state.venv)
        return after, state if name in ("cd", "pushd") else after
    shell.printed = None
    running.run(shell, words, inner)
    if name.endswith(("conda", "mamba")):  # Its environments come first, and are the machine's.
        state = state._replace(venv=False)
    return state, state


def redirect(
    shell: Shell, expander: Expander, source: bytes, redirects: list[Node], state: State
) -> tuple[State, list[Node]]:
    """Read redirections. Return the state inside them, and the command's words among them."""
    extra: list[Node] = []
    for node in redirects:
        if node.type == "heredoc_redirect":
            document = steps.here_document(node, source)
            text = source[document.start : document.end].decode()
            if not document.quoted:
                text = expander.quoted(document.body, document.start, document.end, state)
            state = state._replace(stdin=Word(text), listed=None)
            extra += document.arguments
            continue
        parts = [p for p in steps.children(node, source, True) if p.type != "file_descriptor"]
        operator, targets = parts[0].type, parts[1:]
        # Bash stores a new descriptor in the variable of `{name}>file`.
        if source[node.start_byte - 1 : node.start_byte] == b"}" and operator[0] in "<>":
            raise NotUnderstood("a redirection cannot be read", expander.text(node))
        size = 0 if operator in (">&-", "<&-") else 1
        while 0 < size < len(targets) and not source[
            targets[size - 1].end_byte : targets[size].start_byte
        ].replace(b"\\\n", b""):
            size += 1
        extra += targets[size:]
        for word in expander.words(targets[:size], state):
            if operator == "<<<":
                state = state._replace(stdin=word, listed=None)
            elif operator in (">&", "<&") and re.fullmatch(r"[0-9]+|-", word.text):
                continue
            elif operator == "<":
                if word.text.startswith(UNKNOWN):
                    raise NotUnderstood("input comes from a computed place, perhaps the network")
                touch(shell, shell.begin("a redirection"), "read", word, state)
                piped = shell.printed if targets[0].type == "process_substitution" else None
                state = state._replace(stdin=None, listed=piped)
            elif operator in _WRITES:
                touch(shell, shell.begin("a redirection"), "write", word, state)
                if operator == ">" and len(state.cwds) == 1 and not state.away:
                    _note_replaced(shell, word, *state.cwds)
            else:
                raise NotUnderstood("a redirection cannot be read", expander.text(node))
    return state, extra


def _note_replaced(shell: Shell, word: Word, cwd: str) -> None:
    path = paths.locate(word.text, cwd, shell.findings.place)
    if UNKNOWN not in path and "/../" not in path and not word.glob:
        shell.findings.replaced.add(paths.normal(path))


def _assignment(expander: Expander, node: Node, state: State) -> tuple[str, Word]:
    name, operator, *values = node.children
    if name.type != "variable_name" or len(values) > 1:
        raise NotUnderstood("an assignment cannot be read", expander.text(node))
    value = Word("")
    if values and values[0].start_byte != operator.end_byte:
        raise NotUnderstood("an assignment cannot be read", expander.text(node))
    if values and values[0].type == "array":
        if any("[" in word.text for word in expander.words(values[0].named_children, state)):
            raise NotUnderstood("an assignment cannot be read", expander.text(node))
        value = Word(UNKNOWN)
    elif values:
        value = expander.value(values[0], state)
    if operator.type != "=":
        value = Word(UNKNOWN)
    return expander.text(name), value


def _extend_path(shell: Shell, value: Word, state: State) -> None:
    """Folders beside the usual ones. Unless installers own one, any program may be its code."""
    for folder in f":{value.text}:".replace(f":{UNKNOWN}:", ":", 1).split(":")[1:-1]:
        if UNKNOWN in folder or not folder:
            raise NotUnderstood("a variable changes what runs", "PATH")
        if not running.is_installed(folder, shell.findings.place.home or "~"):
            action = shell.begin("PATH")
            action.runs_code = True
            touch(shell, action, "run", Word(folder), state)


def _declare(shell: Shell, words: list[Word], state: State, assigns: bool) -> State:
    keyword, names = words[0].text, [word.text for word in words[1:]]
    action = shell.begin(keyword)
    shell.findings.commands.add(keyword)
    if not assigns and keyword != "unset" and names[:1] in ([], ["-p"], ["-x"]) and len(names) < 2:
        action.secrets, action.says = True, "Prints the shell's variables"
        return state
    for name in names:
        value = Word("" if keyword == "unset" else UNKNOWN)
        shell.set_variable(name, value, exported=keyword == "export")
        if keyword != "export":
            state = state.assign(name, Word(UNKNOWN))
    return state


def _test(shell: Shell, expander: Expander, source: bytes, node: Node, state: State) -> None:
    shell.begin("test")
    shell.findings.commands.add("test")
    double = node.children[0].type == "[["
    pending = steps.children(node, source, one_line=True)[-2:0:-1]
    texts: list[Word] = []
    while pending:
        part = pending.pop()
        text = expander.text(part)
        if part.type.endswith("_expression") and part.type != "brace_expression":
            pending += steps.children(part, source, one_line=True)[::-1]
        elif not part.is_named:
            # Between single brackets these are still redirections and lists.
            if text not in ("!", "=", "==", "!=", "-a", "-o") and not double:
                raise NotUnderstood("a test cannot be read", text)
        elif not (double and part.type == "regex" and not re.search(r"[`<>;&\s]|\$.", text)):
            texts += expander.words([part], state)
    for index, word in enumerate(texts):
        # Bash evaluates a subscript, with its substitutions, in a name and in a number.
        compared = (
            texts[max(index - 1, 0) : index + 2 : 2] if word.text in _COMPARES_NUMBERS else []
        )
        subscript = re.search(r"\[.*(\$\(|`)", word.text[:1_000])
        if word.text == "-v" or subscript or (double and not all(map(is_number, compared))):
            raise NotUnderstood("a test cannot be read", expander.text(node))


def _cd(shell: Shell, words: list[Word], state: State) -> State:
    words = [word for word in words if word.text not in ("--", "-L")] or [Word("~")]
    if len(words) > 1 or words[0].glob or words[0].text.startswith(("-", "+")):
        return state._replace(cwds=frozenset([UNKNOWN]))
    place = shell.findings.place
    cwds = (paths.normal(paths.locate(words[0].text, cwd, place)) for cwd in state.cwds)
    return state._replace(cwds=frozenset(cwd.replace(NUMBER, "0") for cwd in cwds))


def _pushd(shell: Shell, words: list[Word], state: State) -> State:
    return _cd(shell, words or [Word(UNKNOWN)], state)


def _popd(shell: Shell, words: list[Word], state: State) -> State:
    return _cd(shell, [Word(UNKNOWN)], state)


def _source(shell: Shell, words: list[Word], state: State) -> State:
    if not words or words[0].text.startswith(("-", "/dev/", "/proc/", UNKNOWN)):
        raise NotUnderstood("the shell runs commands that are computed")
    action, script = shell.findings.actions[-1], words[0]
    action.runs_code = True
    home = shell.findings.place.home or "~"
    folder, _, name = script.text.rpartition("/")
    is_users = script.text in (f"{start}/{each}" for start in (home, "~") for each in _SET_UP)
    if is_users or (name == "activate" and running.is_installed(folder, home)):
        touch(shell, action, "work", Word("."), state)
        return state._replace(venv=False)
    touch(shell, action, "run", script, state)
    if script.text.endswith(("/bin/activate", "/Scripts/activate")):
        action.says = "Activates a virtual environment"
        return state._replace(venv=True)
    action.secrets = paths.is_secret(script.text, shell.findings.place)
    return state._replace(variables=dict.fromkeys(state.variables, Word(UNKNOWN)))


def _deactivate(shell: Shell, words: list[Word], state: State) -> State:
    return state._replace(venv=False)


def _set(shell: Shell, words: list[Word], state: State) -> State:
    text = spaced(words)
    if words and not _SET.fullmatch(text):
        raise NotUnderstood("a shell option is not known", text)
    shell.findings.actions[-1].secrets = not words
    return state


def _read(shell: Shell, words: list[Word], state: State) -> State:
    names = _READ.fullmatch(spaced(words))
    if not names:
        raise NotUnderstood("an option is not known", "read")
    variables = names[1].split() or ["REPLY"]
    for name in variables:
        shell.set_variable(name, Word(UNKNOWN), exported=False)
        state = state.assign(name, (len(variables) == 1 and state.listed) or Word(UNKNOWN))
    return state


_BUILTINS = {
    "cd": _cd,
    "pushd": _pushd,
    "popd": _popd,
    "source": _source,
    ".": _source,
    "deactivate": _deactivate,
    "set": _set,
    "read": _read,
}
