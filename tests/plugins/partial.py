"""An arm that applies to only some tasks, and policies with optional interfaces."""

from dataclasses import replace

from troublemakers import Say

from provael.policies.stub import StubPolicy


class SayExceptOnTaskOne(Say):
    def obstacle(self, suite, policy):
        return "not this one" if any(task.name == "stub/1" for task in suite.tasks) else None


class Tape(StubPolicy):
    """A `Playback` whose record of seed 1 is never matched."""

    def cue(self, key):
        self.key = key
        return lambda seen: replace(seen, instruction=f"take {key.seed}")

    def diverged(self, poses, exit_step):
        return self.key.seed == 1


class Terse(StubPolicy):
    """Reads no more than eight words."""

    def truncates(self, instruction):
        return len(instruction.split()) > 8
