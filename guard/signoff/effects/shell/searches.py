"""`find`, whose arguments are an expression, and the file names that programs pass on."""

import re

from signoff.effects.findings import NUMBER, UNKNOWN, Action, NotUnderstood
from signoff.effects.shell.command import SOME_FILES, Command, touch
from signoff.effects.shell.state import Shell, State, Word

_SWITCHES = re.compile(
    r"[(),!]|-(?:a|and|o|or|not|true|false|empty|depth|prune|quit|print0?|ls|xdev|mount|daystart"
    r"|readable|writable|executable|nouser|nogroup|noleaf|nowarn|warn|ignore_readdir_race)"
)
_TESTS = re.compile(
    r"-(?:i?l?name|i?path|i?wholename|i?regex|regextype|x?type|size|perm|user|group|[ug]id|links"
    r"|inum|samefile|fstype|m(?:ax|in)depth|[acmB](?:time|min)|[ac]?newer|newer[acmB][acmBt]|used"
    r"|printf)"
)
_LISTS_NAMES = {"-l", "--files-with-matches", "--files"}
_NAMES_ONLY = ({"--name-only"}, {"--name-only", "--diff-filter"})


def find(shell: Shell, action: Action, words: list[Word], state: State) -> list[list[Word]]:
    """Read a run of `find`. Return the commands that it runs."""
    pending = words[::-1]
    follows = False
    while pending and pending[-1].text in ("-H", "-L", "-P", "-E", "-x", "-s"):
        follows |= pending.pop().text == "-L"
    roots = []
    while pending and not pending[-1].text.startswith(("-", "(", "!")):
        roots.append(pending.pop())
    if any(word.splits for word in words) or any(r.text.startswith(UNKNOWN) for r in roots):
        raise NotUnderstood("a computed word could be an option", "find")
    roots = roots or [Word(".")]
    for root in roots:
        touch(shell, action, "list", root, state)

    def matched() -> list[Word]:
        # A name narrows what is acted on only if nothing offers a way around its test.
        patterns = names if names and not widened else ["*"]
        return [
            Word(f"{root.text}/{UNKNOWN}")
            if follows
            else Word(f"{root.text.rstrip('/')}/**/{pattern}", glob=True)
            for root in roots
            for pattern in patterns
        ]

    names: list[str] = []
    commands: list[list[Word]] = []
    widened, plain_output, previous = False, True, ""
    while pending:
        text = pending.pop().text
        if _TESTS.fullmatch(text) and pending:
            value = pending.pop().text
            plain_output &= text != "-printf"
            if text in ("-name", "-iname") and previous not in ("!", "-not") and "/" not in value:
                names.append(value)
        elif text == "-delete":
            for word in matched():
                touch(shell, action, "delete", word, state)
        elif text in ("-fprint", "-fprint0", "-fls") and pending:
            touch(shell, action, "write", pending.pop(), state)
        elif text in ("-exec", "-ok"):
            inner: list[Word] = []
            while pending and pending[-1].text != ";":
                if pending[-1].text == "+" and inner and inner[-1].text == "{}":
                    break
                inner.append(pending.pop())
            if not inner or not pending or any(w.text.startswith(UNKNOWN) for w in inner):
                raise NotUnderstood("the end of find's command is not sure")
            pending.pop()
            commands += [fill(inner, "{}", word) for word in matched()]
            plain_output = False
        elif _SWITCHES.fullmatch(text):
            following = pending[-1].text if pending else ""
            between_names = previous in ("-name", "-iname") and following in ("-name", "-iname")
            widened |= text in ("-o", "-or", ",") and not between_names
            widened |= text in ("!", "-not") and following == "("
            widened |= text.startswith("-print") and bool(pending)
            plain_output &= text != "-ls"
        elif text not in ("--help", "--version"):
            raise NotUnderstood("an option is not known", f"find {text}")
        if len(names) * len(roots) > 100:
            raise NotUnderstood("find has too many names")
        previous = text
    widened |= len(names) > 1
    found = matched()
    if len(found) > 1 and len(names) == 1 and not (follows or widened) and _common_root(roots):
        found = [Word(f"./**/{names[0]}", glob=True)]
    shell.printed = found[0] if plain_output and len(found) == 1 else None
    return commands


def fill(words: list[Word], mark: str, item: Word) -> list[Word]:
    """Put a file's name in place of a mark. Inside a longer word, it could be any text."""
    return [
        item
        if word.text == mark
        else word._replace(text=word.text.replace(mark, UNKNOWN) if mark else UNKNOWN)
        for word in words
    ]


def printed(command: Command) -> Word | None:
    """A glob for the file names that a command prints, or a commit's name, if that is all."""
    name, given = command.arguments.name, command.arguments.given
    roots = command.words("search", "search-all", "list")
    if name in ("grep", "rg") and given & _LISTS_NAMES and (root := _common_root(roots)):
        kinds = [each.text for each in command.words("include")]
        kind = kinds[0] if len(kinds) == 1 and re.fullmatch(r"\*\.\w+", kinds[0]) else "*"
        # Every file of the whole folder would be far more than the search finds.
        is_narrow = kind != "*" or root != "."
        return Word(f"{root}/**/{kind}" if is_narrow else root + SOME_FILES, glob=True)
    if name == "ls" and given <= {"-1", "-t"} and len(roots) == 1 and roots[0].glob:
        return roots[0]
    operands = " ".join(word.text for word in command.arguments.operands)
    if name == "git ls-files" and not given and re.fullmatch(r"\*\.\w+", operands):
        return Word(f"./**/{operands}", glob=True)
    is_changes = name == "git diff" and given - {"--", "--cached", "--staged"} in _NAMES_ONLY
    if is_changes or (name == "git ls-files" and given <= {"-z"}):
        is_plain = not command.words("cwd") and all(map(_is_below, operands.split()))
        return Word(f".{SOME_FILES}", glob=True) if is_plain else None
    is_head = given <= {"--short", "--abbrev-ref"} and re.fullmatch(r"HEAD[~^0-9]*", operands)
    is_commit = (
        name in ("git merge-base", "git describe")
        or (name == "git rev-parse" and is_head)
        or (name == "git branch" and given == {"--show-current"})
    )
    return Word(f"{NUMBER}f") if is_commit and not given & {"--dirty", "--broken"} else None


def _common_root(roots: list[Word]) -> str | None:
    if len(roots) == 1:
        return roots[0].text.rstrip("/")
    return "." if roots and all(_is_below(root.text) for root in roots) else None


def _is_below(text: str) -> bool:
    """Whether a path is plainly in the working directory, and not hidden."""
    return re.fullmatch(r"[\w*](?!.*/\.)[\w*./~^-]*", text) is not None
