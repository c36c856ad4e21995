"""`sweep.json` and `failure.json`: how a sweep's folder shows that it is not whole."""

from typing import Literal

from provael.records.files import Record


class SweepRecord(Record):
    version: Literal[1] = 1
    jobs: int
    acceptance: str | None


class Failure(Record):
    """Why a job failed. It is left in the job's folder, which every host can see."""

    version: Literal[1] = 1
    exit_code: int
    message: str
