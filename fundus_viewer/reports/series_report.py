"""The PDF report of one eye, or of all of a patient's eyes."""

import datetime
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

from fundus_viewer.imaging.display import date_colours, etdrs_lines
from fundus_viewer.measures.lesion import ETDRS_RADII_MM
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.reports import words
from fundus_viewer.reports.pages import ALERT, BLUE, FAINT, MARGIN, RIGHT, RULE, Document, document
from fundus_viewer.reports.pictures import Picture, Pictures
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.frames import move

COLUMN = (RIGHT - MARGIN) / 3


def report(eyes: Sequence[tuple[SeriesResult, Pictures]], times: bool = True) -> bytes:
    """Several eyes get a page of summary first. Without `times`, it does not say when anything was signed."""
    with document() as pdf:
        if len(eyes) > 1:
            pdf.title = words.patient_name(eyes[0][0].patient)
            pdf.subtitle = "Geographic atrophy: all eyes and kinds of image"
            pdf.draft = not all(result.signed for result, _ in eyes)
            pdf.new_page()
            for result, _ in eyes:
                pdf.heading(words.eye_name(result.series).capitalize(), room=25)
                _answers(pdf, result)
        for result, pictures in eyes:
            pdf.title = words.patient_name(result.patient)
            pdf.subtitle = f"Geographic atrophy: {words.eye_name(result.series)}"
            pdf.draft = not result.signed
            _first_page(pdf, result, pictures)
            _provenance(pdf, result, times)
            if len(result.visits) > 1:
                pdf.new_page()
                _gallery(pdf, result, pictures)
            _measures(pdf, result)
            _notes(pdf, result)
        return pdf.to_bytes()


def _answers(pdf: Document, result: SeriesResult) -> None:
    latest = result.latest
    if latest:
        size = {f"How large ({words.visit_name(result, latest)})": words.how_large(latest)}
    else:
        size = {"How large": words.withheld(result)}
    near = words.how_near(latest) if latest else words.withheld(result)
    answers = size | {"How fast": words.how_fast(result), "How near the fovea": near}
    for n, (question, answer) in enumerate(answers.items()):
        pdf.text(MARGIN + n * COLUMN, pdf.y, question, color=FAINT)
        pdf.text(MARGIN + n * COLUMN, pdf.y + 5, answer.value, size=15, weight="bold")
        for line, detail in enumerate(answer.detail.split("; ")):
            pdf.text(MARGIN + n * COLUMN, pdf.y + 12.5 + 3.6 * line, detail, color=FAINT, size=7.5)
    pdf.y += 23


def _first_page(pdf: Document, result: SeriesResult, pictures: Pictures) -> None:
    pdf.new_page()
    _answers(pdf, result)
    side = 80
    shown = result.latest or result.visits[-1]
    picture = pictures.by_visit[shown.visit.id]
    _landmarks(_show(pdf, picture, MARGIN, pdf.y, side, 0.7), shown, picture)
    pdf.text(MARGIN, pdf.y + side + 1.5, f"Outline, {words.visit_name(result, shown)}", color=FAINT, size=7.5)
    if len(pictures.onset_visits) > 1:
        _onset(pdf, result, pictures, MARGIN + side + 3, side)
    pdf.y += side + 9
    if len(result.curve()) > 1:
        _curve(pdf.axes(MARGIN + 13, pdf.y + 3, RIGHT - MARGIN - 15, 46), result)
        pdf.y += 60
    for name, text in words.rates(result):
        pdf.entry(name, text)
    pdf.y += 2


def _show(pdf: Document, picture: Picture, x: float, y: float, side: float, line: float | None) -> Axes:
    axes = pdf.axes(x, y, side, side)
    axes.imshow(picture.image, interpolation="none")
    if line:
        edge = np.divide(picture.colour, 255)
        axes.add_collection(
            PolyCollection(picture.lines, facecolors="none", edgecolors=[edge], linewidths=line), autolim=False
        )
    axes.set_axis_off()
    return axes


def _landmarks(axes: Axes, one: VisitResult, picture: Picture) -> None:
    """A scale bar, and the ETDRS grid around the fovea."""
    frame = one.frame
    if not (frame and frame.scale):
        return
    px_per_mm = 1000 / np.array([frame.scale.x, frame.scale.y]) / np.diag(frame.to_reference @ picture.to_file)[:2]
    side = len(picture.image)
    lines = [np.array([(0.07 * side, 0.92 * side), (0.07 * side + px_per_mm[0], 0.92 * side)])]
    axes.add_collection(LineCollection(lines, colors="white", linewidths=2), autolim=False)
    axes.text(0.07 * side, 0.9 * side, "1 mm", color="white", size=7)
    if frame.fovea:
        centre = move(np.linalg.inv(picture.to_file), frame.fovea.point)
        grid = [line * px_per_mm + centre for line in etdrs_lines(ETDRS_RADII_MM)]
        axes.add_collection(LineCollection(grid, colors="white", linewidths=0.4, alpha=0.7), autolim=False)
        axes.plot(*centre, "+", color="#56b4e9", scalex=False, scaley=False)


def _onset(pdf: Document, result: SeriesResult, pictures: Pictures, x: float, side: float) -> None:
    visits = pictures.onset_visits
    shares = result.timeline(visits)
    colours = np.vstack([(0, 0, 0), date_colours(shares)])[pictures.onset] * 255
    base = pictures.by_visit[visits[-1].visit.id].image.mean(axis=2, keepdims=True)
    image = np.where(pictures.onset[..., None] > 0, 0.8 * colours + 0.2 * base, 0.7 * base).astype(np.uint8)
    _show(pdf, Picture(image, [], (0, 0, 0), np.eye(3)), x, pdf.y, side, None)
    pdf.text(x, pdf.y + side + 1.5, "When each part was first seen", color=FAINT, size=7.5)
    legend = pdf.axes(x + side + 1.5, pdf.y, 2.5, side)
    legend.imshow(
        date_colours(np.linspace(0, 1, 64).tolist())[:, None], aspect="auto", extent=(0, 1, 1, 0), interpolation="none"
    )
    legend.set_axis_off()
    labelled = -1.0
    for one, share in zip(visits, shares, strict=True):
        if share - labelled > 0.05 and (share < 0.95 or one is visits[-1]):
            labelled = share
            name = f"{one.visit.date:%b %Y}" if one.visit.date else words.visit_name(result, one)
            pdf.text(x + side + 4.8, pdf.y + share * (side - 2.5), name, size=6.5, color=FAINT)


def _curve(axes: Axes, result: SeriesResult) -> None:
    points = result.curve()
    x = [date2num(point.result.visit.date) if result.dated else point.x + 1 for point in points]
    markers = cycle("osD^vPX")
    for reason in dict.fromkeys(point.left_out for point in points):
        xs, ys = zip(*((at, p.y) for at, p in zip(x, points, strict=True) if p.left_out is reason), strict=True)
        if reason is None:
            axes.plot(xs, ys, "o", color=BLUE, markersize=4.5, clip_on=False)
        else:
            marker = next(markers)
            label = f"left out: {words.LEFT_OUT[reason]}"
            axes.plot(xs, ys, marker, color=ALERT, markerfacecolor="white", markersize=5, label=label, clip_on=False)
    if line := result.fitted_line():
        axes.plot(
            [date2num(date) for date, _ in line],
            [area for _, area in line],
            color=BLUE,
            lw=1,
            label="least-squares fit",
        )
    for treatment in result.courses if result.dated else ():
        stop = treatment.stop or max(one.visit.date or datetime.date.min for one in result.visits)
        axes.axvspan(
            date2num(treatment.start),
            date2num(max(stop, treatment.start)),
            color=RULE,
            alpha=0.5,
            lw=0,
            label="treatment",
        )
    if result.dated:
        locator = AutoDateLocator(minticks=3, maxticks=9)
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        axes.set_xticks(x[:: len(x) // 25 + 1])
        axes.set_xlabel("Image, in order (no dates)")
    axes.set_ylabel("Area (mm²)" if result.scaled else "Area (pixels)")
    axes.set_ylim(0, 1.1 * max(point.y for point in points) or 1)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 0.97), ncols=5, fontsize=7)


def _provenance(pdf: Document, result: SeriesResult, times: bool) -> None:
    runs = {(one.run.method, one.run.model) for one in result.visits if one.run}
    seals = sorted((one.seal for one in result.visits if one.seal), key=lambda seal: seal.time)
    signers = {seal.reader: seal.time for seal in seals}
    signatures = [
        f"{name}, {words.day(time.date())} at {time:%H:%M}" if times else name for name, time in signers.items()
    ]
    unsigned = sum(not one.finished for one in result.visits)
    warned = sum(bool(one.warnings) for one in result.visits)
    general = words.general_notes(result.flags)
    pdf.entry("Scale", words.series_scale(result))
    pdf.entry("Method", "; ".join(sorted(f"{m}, model {h[:12]}" if h else m for m, h in runs)) or "drawn by the reader")
    pdf.entry("Signed by", "; ".join(signatures + [f"{words.quantity(unsigned, 'visit')} not signed"] * bool(unsigned)))
    for treatment in result.courses:
        until = f" to {words.day(treatment.stop)}" if treatment.stop else ""
        pdf.entry("Treatment", f"{treatment.drug} from {words.day(treatment.start)}{until}".strip())
    if general or warned:
        pdf.entry(
            "Note",
            " ".join(general + [f"See the flags on {words.quantity(warned, 'visit')}, at the end."] * bool(warned)),
        )


def _gallery(pdf: Document, result: SeriesResult, pictures: Pictures) -> None:
    across = 3 if len(result.visits) <= 6 else 4 if len(result.visits) <= 20 else 6
    step = (RIGHT - MARGIN + 2) / across
    pdf.heading("Visits")
    for start in range(0, len(result.visits), across):
        pdf.make_room(step + 6)
        for n, one in enumerate(result.visits[start : start + across]):
            _show(pdf, pictures.by_visit[one.visit.id], MARGIN + n * step, pdf.y, step - 2, 0.45)
            doubt = Flag.UNGRADABLE if one.visit.ungradable else one.withheld
            size = words.LEFT_OUT[doubt] if doubt else words.how_large(one).value
            pdf.text(
                MARGIN + n * step,
                pdf.y + step - 1,
                f"{words.visit_name(result, one)} · {size}",
                size=7.5 if across < 6 else 5.5,
            )
        pdf.y += step + 4


def _measures(pdf: Document, result: SeriesResult) -> None:
    tables = (
        ("Measures", words.measure_table(result), (24, 18, 19, 19, 12, 19, 23, 25, 19)),
        ("Area in the ETDRS fields (mm²)", words.etdrs_table(result), (24, *[17] * 9)),
    )
    for title, (header, rows), widths in tables:
        if rows:
            pdf.heading(title)
            pdf.table(header, widths, rows)


def _notes(pdf: Document, result: SeriesResult) -> None:
    notes = [
        (one, [flag.text for flag in one.warnings] + [f"Comment: {one.visit.comment}"] * bool(one.visit.comment))
        for one in result.visits
    ]
    if any(lines for _, lines in notes):
        pdf.heading("Flags and comments", room=5)
    for one, lines in notes:
        if lines:
            pdf.entry(words.visit_name(result, one), "\n".join(lines), indent=24)
