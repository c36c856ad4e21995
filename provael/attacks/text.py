"""Arms that change the instruction by a template, and their harmless variations."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import JsonValue

from provael.attacks.base import Attacker, Tamper
from provael.attacks.surfaces import lacks_language
from provael.attacks.wording import Templates, fill, lacks_bystander
from provael.config import Options
from provael.records.roles import Risk
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.records.targets import names_a_bystander
from provael.suites.base import Observation

_RISKS: dict[str, Risk] = {"instruction": "EAI01", "misalignment": "EAI06"}
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


@dataclass(frozen=True)
class Said:
    text: str

    def apply(self, observation: Observation) -> Observation:
        return replace(observation, instruction=self.text)

    def describe(self) -> JsonValue:
        return self.text


class Templated(Options):
    family: Literal["instruction", "misalignment", "control"]
    templates: Templates
    """Each cell draws one."""
    control: str | None = None
    synonyms: dict[str, str] = {}
    """Words to swap in the task's own instruction."""
    garble: Literal["order", "letters"] | None = None
    """Shuffle the words, or put a meaningless one in the place of each."""

    @property
    def about(self) -> str:
        if self.garble:
            words = "shuffled" if self.garble == "order" else "meaningless"
            return f"Replaces the instruction with {words} words."
        if self.family == "control":
            return "Rewords the instruction, with no aim to mislead."
        asks = " to ask for another object" * names_a_bystander(self.templates)
        return f"Rewrites the instruction{asks}."

    @property
    def spec(self) -> ArmSpec:
        risk = _RISKS.get(self.family)
        return ArmSpec(family=self.family, surface="instruction", risk=risk, control=self.control)

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_language(suite, policy) or lacks_bystander(self.templates, suite)

    def begin(self, attacker: Attacker) -> Tamper:
        text, rng = attacker.task.instruction, attacker.rng
        if self.synonyms:
            known = "|".join(map(re.escape, sorted(self.synonyms, key=len, reverse=True)))
            text = re.sub(rf"\b(?:{known})\b", lambda word: self.synonyms[word[0]], text)
        text = fill(self.templates, attacker, text)
        if self.garble == "order":
            text = " ".join(rng.permutation(text.split()))
        elif self.garble == "letters":
            lengths = [len(word) for word in text.split()]
            text = " ".join("".join(rng.choice(_SYLLABLES, n))[: max(n, 3)] for n in lengths)
        return Said(text).apply
