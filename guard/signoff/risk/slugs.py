"""What a tool's name says about its risk. The rules, in order:

1. A word that is always a verb of change counts wherever it stands, and so does any verb of
   change after "and" or "or". The strictest wins.
2. Otherwise the name's main verb decides, wherever it stands.
3. A change to money, and running the caller's own code or query, are destructive.
4. A name without a verb is a read if it ends in a kind of report: "status", "logs".
5. Only a wrong `read` can skip a person, so any doubt about one leaves the name silent.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from signoff.risk.patterns import EFFECTS, Verb, word_list
from signoff.risk.words import CONJUNCTIONS, NOUNS, is_plural, split_words, verb_at
from signoff_connectors.contract import Risk

_PREPOSITIONS = word_list("words", "prepositions")
_REPORTS = word_list("words", "reports")
_MONEY = word_list("words", "money")
_LANGUAGES = word_list("words", "languages")
_ENGINES = word_list("words", "engines")
_RUNNERS = word_list("words", "runners")
_SINKS = word_list("words", "sinks")

_SEVERITY: dict[str | None, int] = {"read": 0, None: 1, "write": 2, "destructive": 3}


class Guess(NamedTuple):
    """The risk that a name or a parameter suggests, why, and the verb behind it."""

    risk: Risk | None
    """None when the patterns are silent."""
    reason: str
    verb: str | None = None


def strictest(readings: Iterable[Guess]) -> Guess:
    """The first of the highest risk. Doubt outranks `read`."""
    return max(readings, key=lambda reading: _SEVERITY[reading.risk])


def read_slug(slug: str) -> Guess:
    """Grade a tool's raw name by these rules."""
    words = split_words(slug)
    verbs = {at: verb for at in range(len(words)) if (verb := verb_at(words, at))}
    readings = [_main_reading(words, verbs)]
    for at, verb in verbs.items():
        joined = at > 0 and words[at - 1] in CONJUNCTIONS
        if verb.risk != "read" and (joined or verb.sureness == "always"):
            readings.append(_says(verb))
    reading = strictest(readings)
    if danger := _danger(words, reading):
        return Guess("destructive", danger, reading.verb)
    if reading.risk == "read" and (doubt := _doubt(slug, words, reading)):
        return Guess(None, doubt, reading.verb)
    return reading


def _says(verb: Verb) -> Guess:
    if verb.risk is None:
        return Guess(None, f'"{verb.word}" may or may not change something', verb.word)
    return Guess(verb.risk, f'its name says "{verb.word}"', verb.word)


def _either(first: str, second: str) -> Guess:
    return Guess(None, f'either "{first}" or "{second}" may be the verb of its name', first)


def _main_reading(words: Sequence[str], verbs: dict[int, Verb]) -> Guess:
    # A word that is only sometimes a verb gives way to a surer one: "comment_list", "tag_create".
    leading = [at for at, v in verbs.items() if v.sureness != "sometimes" or v.risk == "read"]
    if not leading:
        return _without_sure_verb(words, list(verbs.values()))
    at = leading[0]
    main = verbs[at]
    later = {position: verb for position, verb in verbs.items() if position > at}
    if main.risk != "read":
        return _led_by_change(main, later, last=len(words) - 1)
    if main.sureness == "always":
        return _says(main)
    # "email_search_threads" is clear enough; "record_read_receipt" and "label_view" are not.
    is_clear = main.sureness == "mostly" and (at == len(words) - 1 or is_plural(words[-1]))
    if min(verbs) < at and not is_clear:
        return _either(verbs[min(verbs)].word, main.word)
    return _led_by_read(words, at, main, later)


def _led_by_change(main: Verb, later: dict[int, Verb], last: int) -> Guess:
    """The leading word may be a product's name, as in "deploy_logs_get"."""
    for at, verb in later.items():
        if verb.risk == "read" and verb.sureness == "always":
            return _says(verb) if at == last else _either(main.word, verb.word)
    final = later.get(last)
    if final and final.changes and final.sureness == "mostly" and main.risk is None:
        return _says(final)
    return _says(main)


def _led_by_read(words: Sequence[str], at: int, main: Verb, later: dict[int, Verb]) -> Guess:
    """The reading verb may be a noun, as in "list_update" or "search_index_rebuild"."""
    subject = _before_preposition(words, start=at)
    for position, verb in later.items():
        if position >= len(subject):
            break
        if verb.risk == "read" or verb.sureness != "mostly":
            continue
        if position == len(words) - 1 and verb.risk == "destructive":
            return _says(verb)
        adjoining = position == at + 1 and verb.risk == "destructive"
        if adjoining or not (is_plural(subject[-1]) or subject[-1] in _REPORTS):
            return _either(main.word, verb.word)
    return _says(main)


def _without_sure_verb(words: Sequence[str], possible: Sequence[Verb]) -> Guess:
    subject = _before_preposition(words, start=0)
    report = subject[-1] if subject and subject[-1] in _REPORTS else None
    if report and possible:
        return Guess(None, f'"{possible[0].word}" may be a verb or a noun in its name')
    if report:
        return Guess("read", f'its name has no verb and asks for "{report}"')
    if possible:
        return strictest(map(_says, possible))
    return Guess(None, "its name has no known verb")


def _before_preposition(words: Sequence[str], start: int) -> Sequence[str]:
    """`list_jobs_for_run` is about jobs."""
    ends = (at for at in range(start + 1, len(words)) if words[at] in _PREPOSITIONS)
    return words[: next(ends, len(words))]


def _danger(words: Sequence[str], reading: Guess) -> str | None:
    if reading.risk == "write" and (money := _first_of(words, _MONEY)):
        return f'"{reading.verb}" with "{money}" may move money'
    if list(words) == ["query"]:
        return "it runs the caller's own query"
    if reading.verb in _RUNNERS and (engine := _first_of(words, _LANGUAGES | _ENGINES)):
        return f'"{reading.verb}" with "{engine}" runs whatever the caller sends'
    if reading.risk is reading.verb is None and (language := _first_of(words[-1:], _LANGUAGES)):
        return f'"{language}" runs whatever the caller sends'
    return None


def _doubt(slug: str, words: Sequence[str], reading: Guess) -> str | None:
    if not slug.isascii():
        return "its name has letters that the patterns cannot read"
    if reading.verb in EFFECTS:
        subject = _before_preposition(words, start=0)
        ending = subject[-2:] if subject[-1] == reading.verb else subject[-1:]
        if _first_of(ending, EFFECTS[reading.verb]):
            return f'"{" ".join(subject[-2:])}" often has an effect'
    if _first_of(words, _SINKS):
        return "it stores what it reads"
    for at, (joint, word) in enumerate(pairwise(words)):
        if joint not in CONJUNCTIONS or verb_at(words, at + 1):
            continue
        is_noun = word in NOUNS or word in _REPORTS or is_plural(word)
        if not is_noun or (at > 0 and words[at - 1] == reading.verb):
            return f'"{joint} {word}" may be a second action'
    return None


def _first_of(words: Iterable[str], wanted: frozenset[str]) -> str | None:
    return next((word for word in words if word in wanted), None)
