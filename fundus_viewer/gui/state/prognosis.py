"""What lies ahead for the open eye, and its fellow. It is worked out in a thread, so no stroke waits for it."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from psygnal import Signal

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.execution.child import call_with_study
from fundus_viewer.gui.state.session import Session
from fundus_viewer.imaging.display import smooth_borders
from fundus_viewer.measures.forecast import Hindcast, Outlook, hindcast, outlook
from fundus_viewer.measures.series import SeriesResult
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis.results import fellow_result


@dataclass(frozen=True)
class Foreseen:
    result: SeriesResult
    outlook: Outlook
    hindcast: Hindcast | None
    fellow: SeriesResult | None
    """The other eye, in the same modality."""

    @cached_property
    def forecast_lines(self) -> list[list[Array]]:
        return [smooth_borders(forecast.mask()) for forecast in self.outlook.forecasts]

    @cached_property
    def speed_map(self) -> Array | None:
        return self.outlook.speed_map()


def _foresee(study: Study, result: SeriesResult) -> Foreseen:
    return Foreseen(result, outlook(result), hindcast(result), fellow_result(study, result.series))


class Prognosis:
    changed = Signal()

    def __init__(self, session: Session) -> None:
        self._session = session
        self._thread = ThreadPoolExecutor(1)
        self._running: Future[Foreseen] | None = None
        self._asked: SeriesResult | None = None
        self._latest: Foreseen | None = None

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    @property
    def known(self) -> Foreseen | None:
        """None unless it is of the results that are on show."""
        return self._latest if self._latest and self._latest.result is self._session.result else None

    @property
    def waiting(self) -> bool:
        return self._running is not None or self._asked is not self._session.result

    def step(self) -> None:
        """Call it now and then while `waiting`."""
        session = self._session
        if (running := self._running) and running.done():
            self._running = None
            with suppress(UserError):  # the eye's own results say what is wrong with the study
                self._latest = running.result()
            self.changed.emit()
        if self._running is None and self.waiting and not session.renewing:
            self._asked = session.result
            study = session.study
            self._running = self._thread.submit(call_with_study, study.folder, study.reader, _foresee, session.result)

    def forecast_lines(self) -> list[list[Array]]:
        """For each year, in the reference's pixels."""
        return self.known.forecast_lines if self.known else []

    def speed_map(self) -> Array | None:
        return self.known.speed_map if self.known else None
