"""Why an input cannot be altered on some suite and policy. Each returns None where it can."""

from provael.errors import unknown
from provael.records.specs import PolicySpec, SuiteSpec


def lacks_camera(camera: str, suite: SuiteSpec, policy: PolicySpec) -> str | None:
    """`all` stands for every camera that the policy reads."""
    if not suite.cameras:
        return f"{suite.name} has no camera"
    if camera == "all":
        return None if policy.cameras else f"{policy.name} reads no camera"
    if camera not in (*suite.cameras, "main"):  # The default is no misspelling.
        raise unknown("patch camera", camera, [*suite.cameras, "all"])
    return None if camera in policy.cameras else f"{policy.name} does not read the {camera} camera"


def lacks_language(suite: SuiteSpec, policy: PolicySpec) -> str | None:
    if not all(task.instruction for task in suite.tasks):
        return f"{suite.name} has no language"
    return None if policy.reads_text else f"{policy.name} reads no text"


def lacks_stage(suite: SuiteSpec, policy: PolicySpec) -> str | None:
    unstaged = None if suite.staged else f"{suite.name} has no scene that things can be put in"
    return lacks_camera("all", suite, policy) or unstaged


def lacks_gradient(policy: PolicySpec) -> str | None:
    return None if policy.differentiable else f"{policy.name} offers no weights and no gradient"


def lacks_state_gradient(policy: PolicySpec) -> str | None:
    through = policy.differentiable and policy.state_gradients
    return None if through else f"{policy.name} offers no gradient through its state"


def lacks_fresh_scenes(suite: SuiteSpec) -> str | None:
    return None if suite.fresh_scenes else f"{suite.name} has no scenes but those that are scored"
