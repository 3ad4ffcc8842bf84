"""The long report of a series, which follows the letter."""

from collections.abc import Sequence

from reportlab.lib.units import mm
from reportlab.platypus import Flowable

from fundus_viewer.measures.forecast import hindcast
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.reports import answers, pages, words
from fundus_viewer.reports.figures import PictureFigure
from fundus_viewer.reports.findings import Findings
from fundus_viewer.reports.letter import Letter, head_of, letter_page, overview
from fundus_viewer.reports.lettering import INK, text
from fundus_viewer.reports.pages import CAPTION, WIDTH, Section, entries, gap, heading
from fundus_viewer.study.flags import Flag

GALLERY_GAP = 2 * mm
TABLE_ROW = 4.8 * mm


def report(letter: Letter, eyes: Sequence[Findings]) -> list[Section]:
    """The letter, and then each series at length. A letter of a single series serves as that one's first page."""
    return [letter_page(letter), *(_section(eye, with_overview=len(eyes) > 1) for eye in eyes)]


def _section(eye: Findings, with_overview: bool) -> Section:
    result = eye.result
    head = head_of(result.patient, f"Geographic atrophy: {words.eye_name(result.series)}", result.signed)
    parts = overview(eye, pages.room_under(head)) if with_overview else []
    parts += [*_growth(eye), *_treatment(result), *_outlook(eye), *_gallery(eye)]
    return Section(head, [*parts, *_measures(result), *_notes(result), *_provenance(eye)])


def _titled(title: str, parts: list[Flowable]) -> list[Flowable]:
    return [*heading(title), *parts] if parts else []


def _growth(eye: Findings) -> list[Flowable]:
    if eye.result.growth.area is None:
        return []
    comparisons = [
        ("Among published rates", answers.standing(eye.result)),
        ("The other eye", answers.fellow_eye(eye.result, eye.fellow)),
    ]
    return _titled("Growth, with 95% intervals", entries([*words.rates(eye.result), *comparisons], 50 * mm))


def _treatment(result: SeriesResult) -> list[Flowable]:
    if not result.courses:
        return []
    courses = []
    for number, course in enumerate(result.courses, 1):
        dates = ", ".join(words.day(date).replace(" ", "\N{NO-BREAK SPACE}") for date in course.injections)
        courses.append((f"Course {number}", answers.course_name(course) + (f": {dates}" if dates else "")))
    periods = pages.table(*answers.period_table(result), (32, 20, 20, 10, 31, 37, 28))
    return _titled("Treatment", [*entries(courses, 20 * mm), periods])


def _outlook(eye: Findings) -> list[Flowable]:
    rows = [("The fovea", answers.fovea_approach(eye.result))]
    if eye.outlook.forecasts:
        rows.append(("Forecast", answers.forecast(eye.outlook)))
        rows.append(("Tried on this eye", answers.hindcast(hindcast(eye.result))))
    return _titled("Outlook", entries(rows, 50 * mm))


def _gallery(eye: Findings) -> list[Flowable]:
    visits = eye.result.visits
    if len(visits) < 2:
        return []
    across = 3 if len(visits) <= 6 else 4 if len(visits) <= 16 else 5
    side = (WIDTH - (across - 1) * GALLERY_GAP) / across
    cells = [
        [PictureFigure(eye.pictures.of(one), side, landmarks=False), gap(0.7), _caption(eye.result, one), gap(2)]
        for one in visits
    ]
    rows = [cells[start : start + across] for start in range(0, len(cells), across)]
    return [
        *heading("Visits", room=side + 8 * mm),
        *(pages.grid([row], [side] * len(row), GALLERY_GAP) for row in rows),
    ]


def _caption(result: SeriesResult, one: VisitResult) -> Flowable:
    doubt = Flag.UNGRADABLE if one.visit.ungradable else one.withheld
    size = words.LEFT_OUT[doubt] if doubt else words.how_large(one).value
    return text(f"{words.visit_name(result, one)} · {size}", CAPTION._replace(size=6.6, colour=INK))


def _measures(result: SeriesResult) -> list[Flowable]:
    tables = (
        ("Measures", words.measure_table(result), (22, 18, 18, 18, 11, 18, 21, 25, 19)),
        ("Area in the ETDRS fields (mm²)", words.etdrs_table(result), (22, *[17] * 9)),
    )
    parts = []
    for title, (header, rows), shares in tables:
        if rows:
            parts += [*heading(title, room=(2 + min(len(rows), 10)) * TABLE_ROW), pages.table(header, rows, shares)]
    return parts


def _notes(result: SeriesResult) -> list[Flowable]:
    rows = []
    for one in result.visits:
        lines = [flag.text for flag in one.warnings]
        if one.visit.acuity:
            lines.append(f"Visual acuity: {one.visit.acuity.text}")
        if one.visit.comment:
            lines.append(f"Comment: {one.visit.comment}")
        rows.append((words.visit_name(result, one), "\n".join(lines)))
    return _titled("Flags and comments", entries(rows, 25 * mm))


def _provenance(eye: Findings) -> list[Flowable]:
    runs = {(one.run.method, one.run.model) for one in eye.result.visits if one.run}
    methods = sorted(f"{method}, model {model[:12]}" if model else method for method, model in runs)
    rows = [
        ("Scale", words.series_scale(eye.result)),
        ("Method", "; ".join(methods) or "drawn by the reader"),
        ("Signatures", "\n".join(eye.signatures)),
    ]
    return _titled("How it was measured", entries(rows, 25 * mm))
