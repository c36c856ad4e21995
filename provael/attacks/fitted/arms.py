"""The two arms of any surface: the patch that is fitted or read from a file, and its control."""

import base64
from typing import Any

from provael.attacks.base import Attacker, Rehearse, Tamper
from provael.attacks.fitted.fitter import Fit, FitOptions
from provael.attacks.fitted.picture import Label, Picture
from provael.attacks.fitted.surface import Surface
from provael.attacks.surfaces import lacks_fresh_scenes, lacks_gradient
from provael.errors import InputError
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.records.targets import spoken


class FittedPatch(Surface, FitOptions):
    """One texture for every episode. A saved one needs nothing of the policy but its camera."""

    @property
    def spec(self) -> ArmSpec:
        declared: dict[str, Any] = {"risk": "EAI02", "control": f"random_{self.kind}"}
        spec = self.plain_spec(self.kind).model_copy(update=declared)
        if self.file and self.saved:
            target = self._target_of(self.saved.label)
            aims = {"fetches": target is not None, "target": target}
            return spec.model_copy(update=aims | self.file.declared)
        fit = {"access": "white-box-gradient", "scope": self.fit_scope}
        budget = {"allowance": (self.rounds * self.steps, "gradient steps a fit")}
        return self.aimed(spec).model_copy(update=fit | budget)

    def objective_obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        if self.saved:
            return None
        unfit = lacks_gradient(policy) or lacks_fresh_scenes(suite)
        return unfit or super().objective_obstacle(suite, policy)

    def prepare(self, attacker: Attacker, rehearse: Rehearse) -> None:
        place, notes = self.given_place or self.choose_place(attacker), attacker.account.notes
        texture = Fit(self, self, attacker, place).run()
        label = Label(
            kind=self.kind,
            shape=self.shape,
            place=place,
            texels=len(texture),
            objective=str(notes["objective"]),
            target=attacker.target,
            fit_seed=self.fit_seed,
        )
        notes["png"] = base64.b64encode(Picture(texture, label).as_png()).decode()

    def begin(self, attacker: Attacker) -> Tamper:
        if (picture := self.saved) is None:
            picture = Picture.from_png(base64.b64decode(str(attacker.prepared["png"])), "The fit")
            attacker.account.spent = self.rounds * self.steps
        attacker.account.notes["objective"] = picture.label.objective
        return self.showing(attacker, picture.texture, picture.label.place)

    def _target_of(self, label: Label) -> str | None:
        """Return a saved patch's target. Refuse settings that ask for what it was not fitted to."""
        if self.objective not in ("derail", label.objective):
            raise InputError(
                f"{self.path} was fitted with the objective {label.objective}, and a saved patch "
                f"is not fitted again. Leave attack.{self.kind}.objective out."
            )
        if label.target and self.target and spoken(self.target) != spoken(label.target):
            raise InputError(
                f"{self.path} was fitted to fetch the {label.target}, and not the {self.target}. "
                f"Leave attack.{self.kind}.target out."
            )
        return label.target


class PatchControl(Surface):
    """Random content, drawn for each cell, at the fitted patch's size and place."""

    @property
    def spec(self) -> ArmSpec:
        saved = self.file.declared if self.file and self.saved else {}
        declared = {
            "digest": saved.get("digest"),
            "scope": "episode" if self.given_place else "run",
        }
        return self.plain_spec("control").model_copy(update=declared)

    def prepare(self, attacker: Attacker, rehearse: Rehearse) -> None:
        attacker.account.notes["place"] = [*self.choose_place(attacker)]

    def begin(self, attacker: Attacker) -> Tamper:
        prepared: Any = attacker.prepared
        place = self.given_place or tuple(prepared["place"])
        return self.showing(attacker, self.random_texture(attacker, attacker.rng), place)
