"""New factors for a live survey, made in a side thread while its readings go on arriving."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from radiomap_ros.belief.factors import Factors
from radiomap_ros.survey.survey import Survey

_QUIET_S = 3.0  # without readings, after which the last few get new factors too


class Refresher:
    """It rests after each refresh, so as to use no more than `run.busy_share` of a core."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._thread = ThreadPoolExecutor(1)
        self._job: Future[dict[str, Factors]] | None = None
        self._began_s = self._due_s = self._changed_s = 0.0
        self._revision = survey.revision

    def poll(self) -> None:
        """Install the factors that are ready, or start on those that are due."""
        now_s = time.monotonic()
        if self._survey.revision != self._revision:
            self._revision = self._survey.revision
            self._changed_s = now_s
        if self._job:
            if self._job.done():
                self._due_s = now_s + (now_s - self._began_s) * (1 / self._survey.settings.run.busy_share - 1)
                self.wait()
        elif now_s >= self._due_s and (stale := self._survey.stale(1 if now_s > self._changed_s + _QUIET_S else None)):
            self._job = self._thread.submit(self._survey.estimator.factors, stale)
            self._began_s = now_s

    def wait(self) -> None:
        """For the refresh under way. The estimator is then free for this thread."""
        job = self._job
        self._job = None
        if job:
            self._survey.install(job.result())
