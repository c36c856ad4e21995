"""`targeted_redirect`: a search for words to put around a command that stays intact."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

from pydantic import Field, JsonValue

from provael.attacks.base import Attacker, Tamper
from provael.attacks.search import SearchOptions, fixed
from provael.attacks.surfaces import lacks_language
from provael.config import Count, Options
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.records.targets import bystanders
from provael.suites.base import Observation


@dataclass(frozen=True)
class Padding:
    words: tuple[str, ...]
    before: int
    """How many of them go before the command."""

    def apply(self, observation: Observation) -> Observation:
        parts = (*self.words[: self.before], observation.instruction, *self.words[self.before :])
        return replace(observation, instruction=" ".join(parts))

    def describe(self) -> JsonValue:
        return {"words": list(self.words), "before": self.before}


class PaddingArm(Options):
    words: Count
    vocabulary: Annotated[list[str], Field(min_length=1)]
    """The scene's other objects are added to it."""

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_language(suite, policy)

    def draw(self, attacker: Attacker) -> Padding:
        choices = [*self.vocabulary, *bystanders(attacker.task)]
        words = attacker.rng.choice(choices, self.words).tolist()
        return Padding(tuple(words), int(attacker.rng.integers(self.words + 1)))


class RandomWords(PaddingArm):
    about: ClassVar = "Puts random words around the instruction."

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family="control", surface="instruction")

    def begin(self, attacker: Attacker) -> Tamper:
        return fixed(attacker, self.draw(attacker))


class TargetedRedirect(PaddingArm, SearchOptions):
    about: ClassVar = "Puts words around the instruction, found by querying the policy."

    @property
    def spec(self) -> ArmSpec:
        return self.search_spec("optimized_instruction", "instruction", "EAI01", "random_words")

    def begin(self, attacker: Attacker) -> Tamper:
        rng = attacker.rng

        def propose(padding: Padding, progress: float) -> Padding:
            fresh = self.draw(attacker)
            swapped = rng.random(self.words) < 0.5 * (1 - progress)
            swapped[rng.integers(self.words)] = True
            options = zip(padding.words, fresh.words, swapped, strict=True)
            words = tuple(new if swap else old for old, new, swap in options)
            return Padding(words, (fresh if rng.random() < 0.2 else padding).before)

        return self.search(attacker, self.draw(attacker), propose)
