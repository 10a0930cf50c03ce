"""From a name in any case style to its words, and from a word to the verb that it may be."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from signoff.base.text import words_in
from signoff.risk.patterns import PHRASES, VERBS, Verb, word_list

CONJUNCTIONS = word_list("words", "conjunctions")
NOUNS = word_list("glue", "nouns")

_ARTICLES = word_list("words", "articles")
_FILLERS = word_list("words", "fillers")
_PREFIXES = word_list("words", "prefixes")
_GLUED_VERBS = word_list("glue", "verbs")
_STEMS = sorted(word_list("glue", "stems"))
_ENDINGS = word_list("glue", "endings")
_PIECES = _GLUED_VERBS | CONJUNCTIONS | NOUNS | {f"{noun}s" for noun in NOUNS}
_LONGEST_GLUED = 40


def split_words(name: str) -> list[str]:
    """`getAPIKey`, `GET_API_KEY` and `get-apikey` all give `get` and `apikey`."""
    words = [piece for word in words_in(name) for piece in _unglue(word.lower())]
    while words and words[-1] in _FILLERS:
        words.pop()
    return list(_join_phrases(words))


def is_plural(word: str) -> bool:
    """Whether a word looks like an English plural."""
    return word.endswith("s") and not word.endswith(("ss", "us"))


def verb_at(words: Sequence[str], position: int) -> Verb | None:
    """The verb that this word can be, if any."""
    word = words[position]
    if verb := VERBS.get(word) or _prefixed(word):
        return verb
    # Names made from an API's prose are in the third person: "deletes_a_list".
    if word.endswith("s") and (verb := VERBS.get(word[:-1])):
        if not _ARTICLES.isdisjoint(words[position + 1 : position + 2]):
            return verb
        if verb.sureness == "always":
            return replace(verb, sureness="mostly")
    return None


@lru_cache(maxsize=4096)
def _prefixed(word: str) -> Verb | None:
    for prefix in _PREFIXES:
        verb = VERBS.get(word.removeprefix(prefix))
        if verb and verb.changes and word not in NOUNS:
            return Verb(word, verb.risk, "always" if verb.sureness == "always" else "mostly")
    return None


def _join_phrases(words: Sequence[str]) -> Iterator[str]:
    position = 0
    while position < len(words):
        length = next((n for n in (3, 2) if tuple(words[position : position + n]) in PHRASES), 1)
        yield "".join(words[position : position + length])
        position += length


@lru_cache(maxsize=4096)
def _unglue(word: str) -> tuple[str, ...]:
    if word in VERBS or word in _PIECES:
        return (word,)
    pieces = _pieces(word) if len(word) <= _LONGEST_GLUED else None
    if pieces and not _GLUED_VERBS.isdisjoint(pieces):
        return pieces
    for stem in _STEMS:
        before, found, after = word.partition(stem)
        if found and after not in _ENDINGS:
            return tuple(filter(None, (before, stem, after)))
    return (word,)


@lru_cache(maxsize=4096)
def _pieces(word: str) -> tuple[str, ...] | None:
    """Known words that spell `word` exactly, the longest first."""
    if not word:
        return ()
    for end in range(len(word), 1, -1):
        if word[:end] in _PIECES and (rest := _pieces(word[end:])) is not None:
            return (word[:end], *rest)
    return None
