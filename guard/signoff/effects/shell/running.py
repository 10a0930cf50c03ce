"""Running a program by its rule, and the programs that run other programs."""

import re

from signoff.effects.findings import (
    DESTRUCTIVE,
    MACHINE,
    NUMBER,
    REMOTE,
    UNKNOWN,
    WORKSPACE,
    WRITE,
    NotUnderstood,
    shown,
)
from signoff.effects.shell import files, git, network, options, scripts, searches, servers
from signoff.effects.shell.command import Command, touch
from signoff.effects.shell.entries import TAKES_THE_REST, Mode
from signoff.effects.shell.state import ANYTHING, PIPED, Shell, State, Word
from signoff.effects.shell.table import Rule, find_rule

_SYSTEM = re.compile(
    r"(?:/usr(?:/local)?|/opt/homebrew(?:/opt/\w[\w@.-]*)?"
    r"|/Library/Frameworks/Python\.framework/Versions/\d[\d.]*)?/s?bin"
)
# Where installers put programs for one user, below the home.
_PERSONAL = re.compile(
    r"/\.(?:(?:local|cargo|bun|volta|pyenv/versions/\d[\w.]*|nvm/versions/node/v[\d.]+)/bin"
    r"|(?:pyenv|asdf)/shims|(?:virtualenvs|venvs)/\w[\w.-]*/bin)"
    r"|/(?:miniconda|anaconda|miniforge)3(?:/envs/\w[\w.-]*)?/bin"
)
# Claude Code has its own ripgrep, which it may call by its whole path.
_BUNDLED_RIPGREP = re.compile(r"/lib/node_modules/@anthropic-ai/claude-code/vendor/ripgrep/[\w-]+$")
_SCOPED_TOOLS = {
    "@angular/cli": "ng",
    "@biomejs/biome": "biome",
    "@playwright/test": "playwright",
    "@tailwindcss/cli": "tailwindcss",
    "@tanstack/router-cli": "tsr",
    "@vscode/vsce": "vsce",
}
READERS = {**files.ROLES, **git.ROLES, **network.ROLES, **scripts.ROLES}
# An option with one of these roles stands in for the first operand, as in `grep -e`.
_GIVEN_BY_OPTION = {
    "pattern": ("pattern", "patterns"),
    "sed": ("sed",),
    "awk": ("awk", "run"),
    "jq": ("patterns",),
    "script": ("code", "module", "shell"),
}
# What a program takes when it is given no operand of a role.
_ASSUMED = {"search": ".", "search-all": ".", "untracked": ".", "variable": "*"}
_FILTERS = ("head", "tail", "sort", "uniq", "grep")
_SHELLS = ("bash", "sh", "dash", "zsh", "ksh")
_USUAL_TASKS = ("test", "watch")
_CODE = frozenset(["code"])


def run(shell: Shell, words: list[Word], state: State, project_code: bool = False) -> None:
    """Read one program's run. With `project_code`, a name that the table lacks is the project's."""
    program = words[0]
    action = shell.begin()
    shell.depth += 1
    try:
        if UNKNOWN in program.text or NUMBER in program.text or program.glob:
            raise NotUnderstood("a program's name is computed", program.text)
        folder, slash, name = program.text.rpartition("/")
        if "=" in folder:
            raise NotUnderstood("an assignment stands in a program's place", program.text)
        rule = find_rule(name, shell.findings.place.commands)
        action.name = name if rule else "a script"
        if slash and not is_installed(folder, shell.findings.place.home or "~"):
            action.runs_code = project_code = True
            touch(shell, action, "run", program, state)
            state = state._replace(venv=folder.endswith("/bin"))
            # A script that shares a name with a program, as `./test` does, is not that program.
            if not folder.endswith("bin") and name not in ("gradlew", "mvnw", "signoff"):
                rule = None
        elif slash:
            state = state._replace(venv=False)
        if rule is None and not project_code and words[1:] != [Word("--version")]:
            raise NotUnderstood("a program is not known", program.text)
        if rule is None:
            shell.findings.commands.add(program.text)
            action.objects["Runs"] = [program.text]
            command = Command(shell, state, action, options.Arguments(name, Rule()), [])
            command.do(_CODE)
            scripts.own_program(command, words)
        elif servers.is_own_machine(shell, state) and servers.stops_own_processes(name, words[1:]):
            shell.findings.commands.add(name)
            action.says = "Signals a job of this shell, or a development server"
            action.change(WRITE, WORKSPACE)
        elif name == "find":
            shell.findings.commands.add(name)
            for inner in searches.find(shell, action, words[1:], state):
                run(shell, inner, state._replace(stdin=None, listed=None))
        else:
            # The guard's own command is protected in any form that is not known to be a read.
            action.protected = rule.does is not None and "protected" in rule.does
            arguments = options.parse(name, rule, words[1:])
            action.name, action.protected = arguments.name, False
            shell.findings.commands.add(arguments.name)
            command = Command(shell, state, action, arguments, list(arguments.values))
            _apply(command)
            if action.runs_code and arguments.rule.open:
                scripts.outputs(command, words)
            if name == "lsof" and servers.lists_own_processes(words[1:]):
                shell.printed = servers.OWN_PROCESS
    except NotUnderstood as doubt:
        action.doubt = doubt
        action.online |= network.may_fetch(program.text.rpartition("/")[2], words[1:])
    finally:
        shell.depth -= 1


def is_installed(folder: str, home: str) -> bool:
    """Whether a program in this folder is the one that its bare name stands for."""
    folder = _BUNDLED_RIPGREP.sub("/bin", folder)
    below = (folder[len(start) :] for start in (home, "~") if folder.startswith(start))
    return bool(_SYSTEM.fullmatch(folder)) or any(map(_PERSONAL.fullmatch, below))


def _modes(arguments: options.Arguments) -> list[Mode | None]:
    """The modes that are in force. None stands for the rule's own effect."""
    modes: list[Mode | None] = []
    for names, mode in arguments.rule.modes:
        given = names & arguments.given
        if given:
            does = arguments.rule.does
            unlisted = not arguments.given <= {"--", *arguments.rule.options}
            unsure = does and (given <= arguments.doubtful or (unlisted and "code" in does))
            modes += [None, mode] if unsure else [mode]
    return modes or [None]


def _apply(command: Command) -> None:
    arguments, action = command.arguments, command.action
    rule = arguments.rule
    for word in command.words("cwd"):
        files.enter(command, word)
    shapes: dict[tuple[str, ...], None] = {}
    says = rule.says
    for mode in _modes(arguments):
        does = frozenset(mode.does.split()) if mode and mode.does else rule.does
        if does is None:
            unknown = " ".join([arguments.name, *(word.text for word in arguments.operands[:2])])
            raise NotUnderstood("a subcommand is not known", unknown)
        command.do(does | rule.also)
        own = mode is not None and mode.operands is not None
        shapes[tuple((mode.operands or "").split()) if mode and own else rule.operands] = None
        if mode and (mode.says or mode.does):
            says = mode.says
    operands, rest_role = arguments.operands, ""
    rest: list[Word] = []
    for shape in shapes:
        rest_role, rest = _assign_roles(command, shape, operands)
    if says:
        texts = [word.text for word in operands]
        first = shown(texts[:1]) or "its usual target"
        action.says = says.replace("{0}", first).replace("{all}", shown(texts) or first)
    for role, word in command.roles:
        if role in READERS:
            READERS[role](command, word)
        elif role == "shell":
            _shell_text(command, word.text, command.state)
        elif role == "module":
            _run_rest(command, role, [word, *arguments.rest])
        elif role == "task-or-tool":
            _task_or_tool(command, word)
    if rest_role:
        _run_rest(command, rest_role, rest)
    if arguments.name in ("psql", "mysql", "mariadb", "sqlite3"):
        scripts.database_input(command)
    elif arguments.name == "git config":
        git.config(command)
    elif arguments.name in _FILTERS and not action.objects and "-o" not in arguments.given:
        command.shell.printed = command.state.listed
    elif not rest_role:
        command.shell.printed = searches.printed(command)


def _assign_roles(
    command: Command, shape: tuple[str, ...], operands: list[Word]
) -> tuple[str, list[Word]]:
    """Give each operand its role. Return the role that takes the rest, with its words."""
    arguments = command.arguments
    if shape and command.words(*_GIVEN_BY_OPTION.get(shape[0], ())):
        shape = shape[1:] or ("text...",)
    if shape[-1:] == ("into",) and command.words("into"):
        shape = shape[:-1]
    if shape[:1] == ("sed",) and operands and not operands[0].text:
        operands = operands[1:]  # The empty suffix of BSD's `sed -i ''`.
    rest_role, rest = "", []
    if shape and shape[-1] in TAKES_THE_REST:
        rest_role, shape = shape[-1], shape[:-1]
        operands, rest = operands[: len(shape)], operands[len(shape) :]
    repeats = next((n for n, role in enumerate(shape) if role.endswith("...")), None)
    roles = [role.removesuffix("...") for role in shape]
    if repeats is not None:
        if len(operands) == repeats and roles[repeats] in _ASSUMED:
            piped = arguments.name == "rg" and command.state.stdin is not None
            operands = [*operands, Word("-" if piped else _ASSUMED[roles[repeats]])]
        extra = len(operands) - len(roles)
        roles[repeats : repeats + 1] *= max(extra + 1, 1)
    elif len(operands) > len(roles):
        raise NotUnderstood("it has more operands than are known", arguments.name)
    for index, (role, word) in enumerate(zip(roles, operands, strict=False)):
        command.roles.append((role, word))
        # What expands to several words also fills the next place, as in `uniq *.txt`.
        if (word.glob or word.splits) and index + 1 < len(shape) and index != repeats:
            if rest_role or role in ("sed", "awk"):
                command.literal(word)
            if role != "pattern" or word.splits or word.text[:1] in ".*/~":
                command.roles.append((shape[index + 1].removesuffix("..."), word))
        elif (word.glob or word.splits) and rest_role:
            raise NotUnderstood("a word that matters is computed", arguments.name)
        elif word.glob and index == repeats and len(operands) == 1 and shape[-1] == "into":
            command.roles.append(("write", word))
    return rest_role, rest


def _task_or_tool(command: Command, word: Word) -> None:
    """Where a package has no script of this name, its manager runs the program of that name."""
    words = [word, *command.arguments.following]
    scripts.task(command, word)
    if word.text in _USUAL_TASKS:
        return
    if find_rule(word.text, command.shell.findings.place.commands):
        run(command.shell, words, command.state)
    else:
        scripts.own_program(command, words)


def _shell_text(command: Command, text: str, state: State) -> None:
    # A new shell sees only exported variables, whose values may as well be unknown.
    fresh = state._replace(variables={}, stdin=None)
    command.shell.read_text(command.shell, text, fresh)


def _run_rest(command: Command, role: str, words: list[Word]) -> None:
    shell, state, action = command.shell, command.state, command.action
    name = command.arguments.name
    if name in ("env", "sudo", "cross-env", "time"):
        while words and "=" in words[0].text and not words[0].splits:
            variable, _, value = words[0].text.partition("=")
            shell.set_variable(variable, Word(value), exported=True)
            words = words[1:]
    if name == "xargs":
        words = _with_input(command, words or [Word("echo")])
        state = state._replace(stdin=None, listed=None)
    if role in ("elsewhere", "login"):
        floor = REMOTE if role == "login" else max(action.scope, MACHINE)
        state = state._replace(cwds=frozenset([UNKNOWN]), floor=floor, away=True, venv=False)
        words = words[words[0].text == "--" :] if words else words
    if role == "ignored":
        return
    if role == "script":
        _script(command, words)
    elif not words:
        if name == "env":
            action.secrets, action.says = True, "Prints the environment"
        elif role == "login" and state.stdin:
            _shell_text(command, state.stdin.text, state)
        elif role in ("login", "elsewhere") or name in ("sudo", "doas", "npx", "npm exec"):
            _bare(command, max(state.floor, MACHINE))
    elif role in ("words", "login"):
        _shell_text(command, " ".join(map(command.literal, words)), state)
    elif role in ("command", "elsewhere"):
        run(shell, words, state)
    else:
        program = command.literal(words[0])
        if " " in program:  # Some runners hand it to a shell.
            raise NotUnderstood("a program is not known", program)
        if role == "starter":
            role, program = "tool", f"create-{program}"
        if role == "tool":
            # Only a version may follow the name: `tsc@npm:other` is another package.
            program = re.sub(r"(?<=.)(?:@|==)[\w.^~-]+$", "", program)
            program = _SCOPED_TOOLS.get(program, program)
            if "/" in program or not find_rule(program, shell.findings.place.commands):
                raise NotUnderstood("it runs a package that is not known", program)
        if role == "project-tool":
            state = state._replace(venv=_has_environment(command, program))
        if program == "-" or program.endswith(".py"):
            _script(command, words)
            return
        if role == "module":
            command.do(_CODE)
            program = re.sub(r"\.(?:__main__|cli)$|(?<=^signoff)\..*", "", program)
        run(shell, [Word(program), *words[1:]], state, project_code=role != "tool")


def _has_environment(command: Command, program: str) -> bool:
    """Whether what a runner starts would install into the project's own environment."""
    runner, given = command.arguments.name.split()[0], command.arguments.given
    if runner == "uv":  # Its environments have no `pip`, so that name finds the system's.
        return program.startswith("python") and "--no-project" not in given
    return runner in ("poetry", "pdm", "pipenv", "hatch", "rye", "pixi")


def _with_input(command: Command, words: list[Word]) -> list[Word]:
    """The command of `xargs`, with what it reads put in."""
    given = command.arguments.given
    item = (not command.words("read") and command.state.listed) or ANYTHING
    marks = [command.literal(word) for word in command.words("pattern")]
    if not marks and given.isdisjoint(("-i", "--replace")):
        return [*words, item]
    return searches.fill(words, marks[-1] if marks else "{}", item._replace(splits=False))


def _script(command: Command, words: list[Word]) -> None:
    """An interpreter's first operand is its script. Without one, it runs its input."""
    stdin, is_shell = command.state.stdin, command.arguments.name in _SHELLS
    from_input = not words or words[0].text.startswith(("-", "/dev/", "/proc/"))
    if is_shell and "-c" in command.arguments.given:
        _shell_text(command, command.literal(words[0]) if words else UNKNOWN, command.state)
    elif not from_input and not (is_shell and "-s" in command.arguments.given):
        command.action.runs_code = True
        command.touch("run", words[0])
        command.touch("work", Word("."))
        scripts.own_program(command, words)
    elif stdin is None or stdin is PIPED:
        _bare(command, max(command.state.floor, MACHINE))
    elif is_shell:
        _shell_text(command, stdin.text, command.state)
    else:
        scripts.code(command, stdin)


def _bare(command: Command, scope: int) -> None:
    action = command.action
    action.runs_code = True
    action.change(DESTRUCTIVE, scope)
    action.says = f"Starts {action.name}, which runs whatever it is given"
