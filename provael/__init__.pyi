from .api import (
    calibrate as calibrate,
    compare as compare,
    export as export,
    load_report as load_report,
    plan as plan,
    run as run,
    sweep as sweep,
)
from .arrays import (
    Floats as Floats,
    Image as Image,
    derive_rng as derive_rng,
    derive_seed as derive_seed,
)
from .attacks.base import (
    Account as Account,
    Arm as Arm,
    Attacker as Attacker,
    Oracle as Oracle,
    Preparer as Preparer,
    Rehearse as Rehearse,
    Steer as Steer,
    Steering as Steering,
    Tamper as Tamper,
    Workshop as Workshop,
)
from .attacks.objectives.base import Objective as Objective, Situation as Situation
from .attacks.white_box import WhiteBox as WhiteBox
from .calibration.result import FittedZones as FittedZones
from .comparison.sweep_findings import SweepFindings as SweepFindings
from .config import Options as Options
from .defences.base import Defence as Defence, Deployment as Deployment
from .errors import (
    InputError as InputError,
    LinkError as LinkError,
    OutageError as OutageError,
    ProvaelError as ProvaelError,
    RunError as RunError,
)
from .forecast.estimate import Forecast as Forecast
from .policies.base import (
    Adapting as Adapting,
    Differentiable as Differentiable,
    Forking as Forking,
    Policy as Policy,
    Preflighted as Preflighted,
    Session as Session,
    StateDifferentiable as StateDifferentiable,
    Stateful as Stateful,
    Tokenizing as Tokenizing,
)
from .predicates import Predicate as Predicate
from .records.acceptance import Ruling as Ruling
from .records.changes import SceneChange as SceneChange
from .records.comparison import RunComparison as RunComparison
from .records.endpoints import Detector as Detector, Rollout as Rollout, Threshold as Threshold
from .records.export import Export as Export
from .records.measures import Measure as Measure
from .records.notices import Notice as Notice
from .records.rows import Row as Row
from .records.rule import Rule as Rule
from .records.run import Subject as Subject
from .records.specs import (
    ArmSpec as ArmSpec,
    Bystander as Bystander,
    PolicySpec as PolicySpec,
    SuiteSpec as SuiteSpec,
    TaskSpec as TaskSpec,
)
from .records.statistics import Rate as Rate, Statistics as Statistics
from .records.zones import Beyond as Beyond, Box as Box, Zone as Zone
from .report.publish import Findings as Findings
from .suites.base import (
    Alterable as Alterable,
    Coached as Coached,
    Filmed as Filmed,
    Observation as Observation,
    Outcome as Outcome,
    Sampler as Sampler,
    SelfChecking as SelfChecking,
    Stage as Stage,
    Suite as Suite,
    Timed as Timed,
    scene_digest as scene_digest,
)
from .terminations import Termination as Termination
from .version import TOOL_VERSION as TOOL_VERSION

__version__: str
