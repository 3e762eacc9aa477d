"""From a caption to statements about its phrases.

The data set has marked the noun phrases, so what is left to decide is whom the words between two
of them are about. Where the caption leaves that open, nothing is stated.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from . import lexicon
from .names import Noun, noun_of
from .predicates import Link, link_of

_PHRASE = re.compile(r"\[/en#(\d+)/([a-z]+)\S* ([^\[\]]*)\]")
_PRONOUNS = {"he", "she", "they"}
_STAND_INS = {"one", "another", "the other", "others", "the others"}
_RELATIVES = {"who", "that", "which"}
_POSSESSIVES = ("his ", "her ", "its ", "their ")


@dataclass(slots=True)
class Phrase:
    """A noun phrase. Those of a photo that have the same `entity` stand for the same boxes."""

    entity: str
    kind: str
    text: str
    noun: Noun
    link: Link  # The words before it.

    @property
    def is_alive(self) -> bool:
        return self.kind in ("people", "animals") or self.text in _STAND_INS

    @property
    def is_worn(self) -> bool:
        name = self.noun.name
        return (self.kind == "clothing" and name not in lexicon.CARRIED) or name in lexicon.WORN

    @property
    def is_body_part(self) -> bool:
        return self.kind == "bodyparts" and not self.is_worn

    @property
    def is_attribute(self) -> bool:
        return self.is_worn or self.is_body_part

    @property
    def is_owned_part(self) -> bool:
        return self.is_body_part and self.text.startswith(_POSSESSIVES)

    @property
    def is_place(self) -> bool:
        return self.kind in ("scene", "vehicles") or self.noun.name in lexicon.SEATS


class Statement(NamedTuple):
    subject: Phrase
    predicate: str
    object: Phrase


def parse_caption(caption: str) -> tuple[list[Phrase], list[Statement]]:
    """The phrases of one line of a Sentences file, and what the line says about them."""
    pieces = _PHRASE.split(" ".join(caption.lower().split()))
    if any("[/en#" in words for words in pieces[::4]):
        raise ValueError("a phrase is not of the form [/EN#ID/KIND words]")
    phrases = [
        Phrase(entity, kind, text, noun_of(text), link_of(before))
        for before, entity, kind, text in zip(*(pieces[i::4] for i in range(4)), strict=False)
    ]
    links_after = [*(phrase.link for phrase in phrases[1:]), link_of(pieces[-1].rstrip(" ."))]
    reader = _Reader()
    statements = [
        statement
        for phrase, link_after in zip(phrases, links_after, strict=False)
        for statement in reader.read(phrase, link_after)
        if _is_about_things(statement)
    ]
    return phrases, statements


def _is_about_things(statement: Statement) -> bool:
    subject, _, target = statement
    return (
        subject.entity != target.entity
        and lexicon.EVENTS.isdisjoint((subject.noun.name, target.noun.name))
        and not target.text.startswith("no ")
    )


class _Reader:
    """Goes through a caption's phrases from left to right.

    Attributes:
        subjects: those of the clause, several in "a man and a woman".
        actors: whom "in a hat" or "holding a cup" would now be about.
        has_verb: the subjects have had their main verb, so that no more can join them.
        verb: the actors' last verb.
        previous: the phrase before this one.
        said: the subjects and link of that phrase, which "and" repeats for the next.
    """

    def __init__(self) -> None:
        self.subjects: list[Phrase] = []
        self.actors: list[Phrase] = []
        self.has_verb = False
        self.verb = ""
        self.previous: Phrase | None = None
        self.said: tuple[list[Phrase], Link] | None = None

    def read(self, phrase: Phrase, link_after: Link) -> Iterator[Statement]:
        link, previous = phrase.link, self.previous
        if phrase.text in _RELATIVES and previous:
            skips_back = phrase.text == "who" and not previous.is_alive
            self._start_clause(self.actors if skips_back else [previous])
            return
        self.previous = phrase
        if phrase.text in _PRONOUNS:
            self._start_clause(self.subjects)
        elif previous is None or not self.subjects:
            # Neither "there is" nor "in a park," is the subject.
            if phrase.text not in ("there", "this") and not link.preposition:
                self._start_clause([phrase])
        elif phrase.is_alive and self.subjects[-1].is_worn and not link.predicate:
            self._start_clause([phrase])  # The data set cuts "[a tan] and [white dog]" in two.
        elif link.predicate or not link.understood or (link.finite and not link.clause):
            self.said = self._attach(phrase, previous) if link.understood else None
            self.has_verb |= link.finite
            yield from self._state(phrase)
        elif self._continues_list(phrase, previous, link_after):
            yield from self._state(phrase)
        elif phrase.is_alive and self.subjects[0].is_alive and not (self.has_verb or link.clause):
            self.subjects = [*self.subjects, phrase]
            self.actors = self.subjects if previous is self.subjects[-2] else [phrase]
            self.said = None
        else:
            self._start_clause([phrase])

    def _start_clause(self, subjects: list[Phrase]) -> None:
        self.subjects = self.actors = subjects
        self.has_verb, self.verb, self.said = False, "", None

    def _continues_list(self, phrase: Phrase, previous: Phrase, link_after: Link) -> bool:
        """Whether "and" or a comma adds this phrase to the last, as in "a hat and a scarf"."""
        if phrase.link.clause or self.said is None:
            return False
        if phrase.is_alive:
            return previous.is_alive and not (link_after.predicate or link_after.finite)
        if link_after.finite and not link_after.joined and self.has_verb:
            return False  # It is the subject of the verb after it.
        return self.said[1].preposition == "with" or (
            phrase.is_attribute == previous.is_attribute and not phrase.is_owned_part
        )

    def _attach(self, phrase: Phrase, previous: Phrase) -> tuple[list[Phrase], Link] | None:
        """Whom the words before a phrase are about, and those words; None if that is open."""
        link = phrase.link
        if link.finite or link.joined:
            self.actors = self.subjects if link.finite or self.has_verb else self.actors
        elif previous.is_alive and previous not in self.actors:
            self.actors, self.verb = [previous], ""
        follows_actors = previous in self.actors or previous.is_attribute
        describes_actors = follows_actors or link.finite or link.joined
        if link.passive:
            return (self.actors if describes_actors else [previous]), link
        if link.verb:
            self.verb = link.verb
            return self.actors, link
        return self._attach_preposition(phrase, previous, describes_actors)

    def _attach_preposition(
        self, phrase: Phrase, previous: Phrase, describes_actors: bool
    ) -> tuple[list[Phrase], Link] | None:
        link, preposition = phrase.link, phrase.link.preposition
        if preposition in ("in", "with") and phrase.is_worn:
            return self.actors, link
        if preposition == "with":  # "Cuts a cake with a knife", but "at a table with flowers".
            is_owned = phrase.is_body_part or (describes_actors and not previous.is_worn)
            return (self.actors, link) if is_owned else None
        if phrase.is_body_part or (previous.is_owned_part and not phrase.is_place):
            # "A ball in its mouth", "his hand on the rail".
            is_placed = preposition in ("in", "on", "over", "around") and not previous.is_alive
            return ([previous], link) if is_placed else None
        if preposition in lexicon.PATHS and self.verb in lexicon.MOTIONS:
            return self.actors, link._replace(verb=self.verb)
        if preposition == "at" and self.verb in ("looking", "pointing", "staring"):
            return self.actors, link._replace(verb=self.verb)  # "Looks over a rail at boats".
        if preposition not in lexicon.PLACES or phrase.text.startswith(("him", "her", "them")):
            return None
        if describes_actors or phrase.is_place:
            return self.actors, link
        if preposition == "on":  # "Cooks meat on a grill".
            return [previous], link
        return None if preposition in ("in", "at") else (self.actors, link)

    def _state(self, phrase: Phrase) -> Iterator[Statement]:
        if self.said is None:
            return
        subjects, link = self.said
        for subject in subjects:
            if predicate := _predicate(subject, link, phrase):
                yield Statement(subject, predicate, phrase)


def _predicate(subject: Phrase, link: Link, target: Phrase) -> str:
    """One word for each of the ways to say that someone wears a thing, or has a body part."""
    if link.predicate in lexicon.INCOMPLETE:
        return ""
    owns = link.verb in ("wearing", "having") or link.preposition == "with"
    if subject.is_alive and target.is_body_part and owns:
        return "has"  # Also "sits with his legs crossed".
    if subject.is_alive and target.is_worn and (owns or link.preposition == "in"):
        plays_with_it = link.verb and link.verb != "having" and link.preposition == "with"
        return link.predicate if plays_with_it else "wearing"
    if link.verb == "wearing":
        return "wearing" if subject.is_alive and link.preposition in ("", "in", "on") else ""
    if link.verb == "having":
        return "" if link.preposition else "has"
    return "" if link.verb and subject.is_worn else link.predicate
