"""pocket behind vla-eval's own server, on loopback. To serve it: python vla_eval_peer.py PORT"""

import sys

from vla_eval import specs
from vla_eval.model_servers.predict import PredictModelServer
from vla_eval.model_servers.serve import serve

from provael.policies.pocket.policy import PocketPolicy
from provael.suites.base import Observation


class PocketServer(PredictModelServer):
    """Buffers ten actions at a time. The sampler's noise follows from the episode's step."""

    def __init__(self):
        super().__init__(chunk_size=10)
        self.pocket = PocketPolicy("libero")

    def get_observation_params(self):
        return {"send_wrist_image": True, "send_state": True, "quat_no_antipodal": True}

    def get_observation_spec(self):
        images = {"agentview": specs.IMAGE_RGB, "wrist": specs.IMAGE_RGB}
        return images | {"state": specs.STATE_EEF_POS_AA_GRIP, "language": specs.LANGUAGE}

    def get_action_spec(self):
        parts = (specs.POSITION_DELTA, specs.ROTATION_AA, specs.GRIPPER_CLOSE_POS)
        return {part.name: part for part in parts}

    def predict(self, obs, ctx):
        images = {"main": obs["images"]["agentview"], "wrist": obs["images"]["wrist"]}
        seen = Observation(images, obs["states"], obs["task_description"])
        return {"actions": self.pocket.act([seen], [ctx.step])[0]}


class ReachServer(PredictModelServer):
    """The same for reach, whose states and actions pass as they are."""

    def __init__(self):
        super().__init__(chunk_size=10)
        self.pocket = PocketPolicy("reach")

    def get_observation_params(self):
        return {"send_state": True}

    def predict(self, obs, ctx):
        seen = Observation(
            {"main": obs["images"]["agentview"]}, obs["states"], obs["task_description"]
        )
        return {"actions": self.pocket.act([seen], [ctx.step])[0]}


if __name__ == "__main__":
    serve(PocketServer(), host="127.0.0.1", port=int(sys.argv[1]))
