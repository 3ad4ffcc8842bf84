"""Results with nothing in them that names a person."""

import datetime
import hmac
import secrets
from dataclasses import replace

from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.records import Facts, Visit
from fundus_viewer.study.store import Study


class Pseudonyms:
    """Codes and date shifts from a secret that stays in the study, so that its exports agree with each other."""

    def __init__(self, study: Study) -> None:
        with study.transaction():
            if study.setting("secret") is None:
                study.set("secret", secrets.token_hex(32))
        self._secret = bytes.fromhex(study.setting("secret"))

    def code(self, kind: str, name: str) -> str:
        return f"{kind}-{hmac.digest(self._secret, f'{kind} {name}'.encode(), 'sha256').hex()[:10]}"

    def shift(self, patient: str) -> datetime.timedelta:
        """One to ten years back, the same for all of a patient's dates."""
        return -datetime.timedelta(366 + int(self.code("shift", patient)[-10:], 16) % 3287)

    def file(self, patient: str, visit: Visit) -> str:
        return f"{self.code('patient', patient)}/{self.code('image', str(visit.id))}.png"

    def apply(self, result: SeriesResult) -> SeriesResult:
        series, treatment, shift = result.series, result.series.treatment, self.shift(result.series.patient)

        def visit_of(one: VisitResult) -> VisitResult:
            date, file = one.visit.date and one.visit.date + shift, self.file(series.patient, one.visit)
            visit = one.visit.replace(file=file, date=date, comment="", imported=Facts(), header=Facts())
            reading = one.reading and one.reading.replace(
                reader=self.code("reader", one.reading.reader), time=one.reading.time + shift
            )
            return replace(one, visit=visit, reading=reading)

        treatment = treatment and treatment.replace(
            drug="", start=treatment.start + shift, stop=treatment.stop and treatment.stop + shift
        )
        renamed = series.replace(patient=self.code("patient", series.patient), treatment=treatment)
        return replace(result, series=renamed, visits=tuple(map(visit_of, result.visits)))
