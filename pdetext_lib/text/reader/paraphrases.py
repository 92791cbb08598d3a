"""Compose labelled descriptions in many styles, from the rules in phrases/."""

import random
import re
from collections import ChainMap

from pdetext_lib.equations.schema import Entry, Schema
from pdetext_lib.text.reader.grammar import MARKER, Draft
from pdetext_lib.text.reader.labels import Example
from pdetext_lib.text.reader.lexicon import rules_by_equation
from pdetext_lib.text.reader.noise import roughen
from pdetext_lib.text.reader.sentences import Sentence

_SENTENCE_START = re.compile(rf"(?:^|[.?!] ){MARKER.pattern}*[a-z](?=[a-z]{{2}}| [a-z]{{2}})")


class Paraphraser:
    def __init__(
        self, schema: Schema, sentences: dict[str, list[Sentence]], words: list[str], rng: random.Random
    ) -> None:
        self.schema, self.sentences, self.words, self.rng = schema, sentences, words, rng
        self.rules = rules_by_equation(schema, sentences, words)
        self.ranges = {name: span for entry in schema.values() for name, span in entry.parameters.items()}

    def verbatim(self, count: int) -> list[Example]:
        """The equations' own sentences, each wording in turn."""
        wordings = [(equation, sentence) for equation, each in self.sentences.items() for sentence in each]
        self.rng.shuffle(wordings)
        examples = []
        for equation, sentence in (wordings[index % len(wordings)] for index in range(count)):
            draft = Draft(self.rules[equation], equation, self.ranges, self.rng, self.rng.choice(sentence.rows))
            examples.append(draft.finish(draft.write(sentence.template)))
        return [example for example in examples if example and example.text.strip()]

    def paraphrase(self) -> Example:
        weights = [1.5 + len(entry.parameters) ** 1.5 for entry in self.schema.values()]
        while True:
            (equation,) = self.rng.choices(list(self.schema), weights)
            entry = self.schema[equation]
            local: dict[str, list[str]] = {}
            rules = ChainMap(local, self.rules[equation])  # type: ignore[arg-type]
            draft = Draft(rules, equation, self.ranges | entry.parameters, self.rng)
            marked = _Composer(draft, local, entry).compose()
            if len(draft.marks) < 1000 and (example := draft.finish(roughen(marked, self.words, self.rng))):
                return example


class _Composer:
    """Writes an opening, then whatever that left unsaid, in one style. `local` holds rules for this text alone."""

    def __init__(self, draft: Draft, local: dict[str, list[str]], entry: Entry) -> None:
        self.draft, self.local, self.entry = draft, local, entry
        self.rng, self.write = draft.rng, draft.write
        self.boundary = self.rng.choice(entry.boundaries or ["periodic", "dirichlet", "neumann"])
        if self.rng.random() < (0.12 if len(entry.boundaries) < 3 else 0.02):
            self.boundary = self.rng.choice(["periodic", "dirichlet", "neumann"])
        if self.rng.random() < 0.055:
            self.boundary = self.rng.choice(["mixed", "exotic"])
        self.partial = self.rng.random() < 0.15
        kind = self.boundary if self.boundary in ("dirichlet", "neumann") else "dirichlet"
        local["boundary_value.noun"] = [f"@{kind}.noun", "@any_wall_value"]

    def compose(self) -> str:
        if self.rng.random() < 0.06:
            return self._capitals(self.write("@no_description"))
        style = self.rng.choices([self._notes, self._prose, self._record], [39, 48, 13])[0]
        return style()

    def _notes(self) -> str:
        opening = self.write(self._opening("@opening"))
        parts = self._rest("phrase")
        parts.insert(0 if self.rng.random() < 0.72 else self.rng.randint(0, len(parts)), opening)
        separator = self.rng.choice(["@@separator"] * 3 + ["@separator"])
        parts = [part for part in parts if part]
        joints = [
            self.write("@after_opening" if part is opening and self.rng.random() < 0.3 else separator) for part in parts
        ]
        text = "".join(part + joint for part, joint in zip(parts, [*joints[:-1], ""], strict=False))
        return self._framed(text, "@framed_notes")

    def _prose(self) -> str:
        template = self._opening("@prose_opening")
        opening = self.write(template)
        phrases: list[str] = []
        clauses: list[str] = []
        share = self.rng.choice([0.0, 0.3, 0.6, 1.0])
        for topic in self._topics():
            attach = self.rng.random() < share
            (phrases if attach else clauses).append(self._part(topic, "phrase" if attach else "clause"))
        phrases = [phrase for phrase in phrases if phrase]
        if phrases:
            listed = ", ".join(phrases[:-1]) + self.write("@last_comma") * (len(phrases) > 1) + phrases[-1]
            self.local |= {"given": ["\0"], "system_given": ["\1"]}
            opening = self.write("@with_given").replace("\0", listed).replace("\1", opening.rstrip("."))
        clauses.insert(0 if self.rng.random() < 0.75 else self.rng.randint(0, len(clauses)), opening)
        clauses = [clause.rstrip(".") for clause in clauses if clause]
        text = "".join(clause + self.write("@clause_joint") for clause in clauses[:-1]) + "".join(clauses[-1:])
        return self._capitals(self._framed(text, "@framed_prose"))

    def _record(self) -> str:
        """Keys and values, as in a config file, a command line, a call or a table."""
        opening, quote, equals, separator, closing = self.write("@record_format").split("¦")
        self.local |= {"q": [quote], "eq": ["␟"]}
        name = self._opening("<equation @id>", "<equation=(other) @other_name>")
        bare = "␞" in opening
        fields = self._rest("field")
        if not bare and name:
            place = 0 if self.rng.random() < 0.75 else self.rng.randint(0, len(fields))
            fields.insert(place, self.write(f"@equation_key␟@q{name}@q"))
        pairs = [pair.partition("␟")[::2] for field in fields if field for pair in field.split("␝")]
        opening = opening.replace("␞", self.write(name)) if bare else opening
        if equals == "table":
            return f"\n{closing}".join(separator.join(row) for row in zip(*pairs, strict=True)) or opening
        return (
            opening
            + separator.join(equals.replace("K", key, 1) + value if value else key for key, value in pairs)
            + closing
        )

    def _opening(self, usual: str, foreign: str = "@other_opening") -> str:
        dice = self.rng.random()
        if dice < 0.075:
            return foreign
        if dice < 0.115 and not self.partial:  # the parameters alone can tell the equation
            self.local["nameless"] = [""]
            return ""
        return usual

    def _rest(self, form: str) -> list[str]:
        return [self._part(topic, form) for topic in self._topics()]

    def _topics(self) -> list[str]:
        topics = [topic for topic in self.write("@topics").split() if self._open(topic)]
        if self.partial:
            topics = [f"{topic} hint" if self.rng.random() < 0.5 else topic for topic in topics]
            topics = [topic for topic in topics if self.rng.random() < 0.7]
        elif len(topics) > 1 and self.rng.random() < 0.025 * len(topics) ** 2:
            topics = ["+".join(self.rng.sample(topics, len(topics)))]
        if "boundary" not in self.draft.said and self.rng.random() < self._boundary_chance():
            apart = "boundary_value" in self.entry.parameters and self.boundary in ("dirichlet", "neumann")
            if apart and self.rng.random() < 0.2:
                topics += [f"{self.boundary} bare"] + ["boundary_value"] * (self.rng.random() < 0.75)
            else:
                topics.append(self.boundary)
        topics += self._extras()
        if self.rng.random() < 0.7:
            self.rng.shuffle(topics)
        elif topics:
            topics.insert(0, topics.pop())
        return topics

    def _boundary_chance(self) -> float:
        return 0.6 if self.partial or len(self.entry.boundaries) < 2 else 0.96

    def _extras(self) -> list[str]:
        """Irrelevant remarks, and now and then a repeat or an intruder that makes the text wrong."""
        extras = ["aside"] * self.rng.choices([0, 1, 2, 3, 8], [58, 28, 10, 3.3, 0.7])[0]
        dice = self.rng.random()
        if dice < 0.04:
            extras += self.rng.sample(topics := self.write("@topics").split(), min(1, len(topics)))
        elif dice < 0.06:
            extras.append(self.rng.choice(["periodic", "dirichlet", "neumann"]))
        elif dice < 0.085:
            extras.append("term")
        elif dice < (0.25 if self.partial else 0.105):
            extras.append("foreign")
        return extras

    def _open(self, topic: str) -> bool:
        return not self.draft.said.intersection(self.draft.names(topic))

    def _part(self, topic: str, form: str) -> str:
        topic, _, manner = topic.partition(" ")
        if "+" in topic:
            return self._together(topic.split("+"), form)
        text = self.write(f"@{topic}.{manner}_{form}" if manner else f"@{topic}.{form}")
        if "nameless" in self.local and topic in self.write("@topics").split():
            return (
                self.write("<equation \0>").replace("\0", text) if form != "field" else text + self.write("<equation >")
            )
        return text

    def _together(self, topics: list[str], form: str) -> str:
        """Names first and values after, as with "respectively"."""
        if form == "field":
            return "␝".join(self._part(topic, form) for topic in topics)
        label = self.rng.choice(["symbol", "noun"])
        last = self.rng.choice([", ", " and "])
        for rule, part in [("names", f"@{{}}.{label}"), ("values", "@{}.value")]:
            items = [part.format(topic) for topic in topics]
            self.local[rule] = [", ".join(items[:-1]) + last + items[-1]]
        rule = "@listed" if last == ", " else "@respectively"
        return self.write(f"<equation {rule}>" if "nameless" in self.local else rule)

    def _framed(self, text: str, frame: str) -> str:
        self.local["text"] = ["\0"]
        return self.write(frame).replace("\0", text)

    def _capitals(self, text: str) -> str:
        return _SENTENCE_START.sub(lambda start: start[0].upper(), text)
