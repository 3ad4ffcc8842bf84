"""A page in large print for the patient to take home."""

from collections.abc import Sequence
from dataclasses import replace

from reportlab.lib.units import mm
from reportlab.platypus import Flowable

from fundus_viewer.reports import pages, patient_words
from fundus_viewer.reports.figures import PictureFigure
from fundus_viewer.reports.lettering import Style, text
from fundus_viewer.reports.pages import HALF, Head, Section, gap, grid
from fundus_viewer.reports.pictures import Pictures
from fundus_viewer.reports.time_lapse import comparable_visits

EYE = Style(17, pages.BLUE, bold=True)
WORDS = Style(13)
DATE = Style(12, bold=True)
NOTE = Style(12)
SIDES = range(int(HALF), round(30 * mm), -4)


def handout(eyes: Sequence[Pictures]) -> bytes:
    """Of one or two eyes: the first picture beside the latest."""
    results = [pictures.result for pictures in eyes]
    patient = results[0].patient
    checked = all(result.signed for result in results)
    head = Head(patient.name or patient.code, "Pictures of the back of your eyes", "" if checked else "Not checked yet")
    key = [text("\n".join(patient_words.key(results, with_first=False)), WORDS), gap(4)]
    notes = [text(patient_words.ADVICE, NOTE._replace(bold=True))]
    if any(patient_words.has_patch(result.latest) for result in results):
        notes = [text(patient_words.ABOUT, NOTE), gap(2), *notes]

    def page(side: float) -> list[Flowable]:
        return [*key, *(part for pictures in eyes for part in _eye(pictures, side)), *notes]

    return pages.pdf([Section(head, pages.fitted(page, SIDES, pages.room_under(head)))])


def _eye(pictures: Pictures, side: float) -> list[Flowable]:
    visits = comparable_visits(pictures.result)
    if pictures.result.growth.area:  # the pictures are those that the words speak of
        visits = [one for one in visits if one.used]
    cells = []
    for one in visits[:1] + visits[1:][-1:]:
        picture = PictureFigure(replace(pictures.of(one), px_per_mm=None), side, weight=2)
        cells.append([picture, gap(1), text(patient_words.month(one.visit.date), DATE)])
    parts = [text(patient_words.title(pictures.result), EYE), gap(2)]
    if cells:
        parts += [grid([cells], [side] * len(cells)), gap(2)]
    return [*parts, text(" ".join(patient_words.sentences(pictures.result)), WORDS), pages.ruled(gap(2)), gap(3)]
