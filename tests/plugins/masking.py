"""A defence that only hides the gradient."""

from provael.policies.pocket.policy import PocketPolicy


class Masked(PocketPolicy):
    def forward(self, observations, seeds, frames):
        return super().forward(observations, seeds, {c: f.round() for c, f in frames.items()})
