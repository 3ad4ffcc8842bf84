"""The letter, the handout and the film, on drawn eyes."""

from dataclasses import replace

import cv2
import numpy as np
import pypdfium2
import pytest

from fundus_viewer.errors import UserError
from fundus_viewer.reports import pages, patient_words
from fundus_viewer.reports.chart import growth_chart
from fundus_viewer.reports.film import Film
from fundus_viewer.reports.fonts import outlines
from fundus_viewer.reports.letter import as_text
from fundus_viewer.reports.lettering import Style, text
from fundus_viewer.reports.pictures import Pictures
from fundus_viewer.reports.summaries import cohort_summary
from fundus_viewer.reports.time_lapse import TimeLapse, comparable_visits
from fundus_viewer.study import changes
from fundus_viewer.study.deletion import delete_visits
from fundus_viewer.study.records import Injection, Treatment
from fundus_viewer.workflows.export import exporter
from fundus_viewer.workflows.export.for_patient import eyes_to_show, handout_pdf
from fundus_viewer.workflows.export.report import letter_of, letter_pdf, patient_results
from fundus_viewer.workflows.review import facts, letters, overrides
from tests import plain
from tests.helpers import all_bytes


def page_texts(pdf):
    with pypdfium2.PdfDocument(pdf) as document:
        return [" ".join(page.get_textpage().get_text_range().split()) for page in document]


def letter_for(study, visit):
    return letter_of(study, patient_results(study, study.series(visit.series), renewed=True))


def printed(study, visit, with_report=False):
    return page_texts(letter_pdf(study, letter_for(study, visit), with_report))


def patient_of(study, visit):
    return study.series(visit.series).patient


@pytest.fixture
def left(study, visits, tmp_path):
    """Two visits of the same patient's left eye. There is another patient too."""
    plain.add_eye(study, tmp_path / "other", (0,), "Stranger", 2)
    images = [plain.picture(area, 1, shot)[:, ::-1] for shot, area in enumerate((1.0, 2.0))]
    folder = plain.write_eye(tmp_path / "left", (0, 2), images=images)
    sheet = folder / "visits.csv"
    sheet.write_text(sheet.read_text().replace(",OD,", ",OS,"))
    first = plain.import_images(study, folder).first_added
    return [visit for visit in study.all_visits() if visit.id >= first]


def test_one_page_holds_both_eyes_and_the_text_says_the_same(study, visits, left):
    injections = [Injection(date=plain.day(1 + n / 6), drug="<i>drug") for n in range(12)]
    facts.set_treatment(study, study.series(visits[0].series), Treatment(injections=injections))
    letters.set_text(study, patient_of(study, visits[0]), "Slow & <b>steady", "Again in\nsix months")
    (page,) = printed(study, left[0])
    copied = " ".join(as_text(letter_for(study, left[0])).split())
    areas = [f"{plain.shown(study, visit).area_mm2:.2f} mm²" for visit in (visits[-1], left[-1])]
    for expected in (*areas, "Slow & <b>steady", "Again in six months", "<i>drug", "12 injections", pages.DRAFT):
        assert expected in page
        assert expected in copied
    assert page.index("Right eye") < page.index("Left eye")
    assert "Stranger" not in page
    whole = printed(study, left[0], with_report=True)
    assert "Slow &" in whole[0]
    assert sum("How it was measured" in page for page in whole) == 2


def test_the_chart_shows_periods_injections_the_other_eye_and_the_forecast(study, visits, left):
    injections = [Injection(date=plain.day(1 + n / 6), drug="X") for n in range(13)]
    facts.set_treatment(study, study.series(visits[0].series), Treatment(injections=injections))
    right = letter_for(study, visits[0]).eyes[0]
    chart = right.growth_chart
    assert [(one.names[0], bool(one.rates)) for one in chart.stretches] == [("Before treatment", False), ("On X", True)]
    assert [one.x for one in chart.injections] == [one.date.toordinal() for one in injections]
    assert [spot.y for spot in chart.fellow] == pytest.approx([1, 2], rel=0.08)
    assert chart.forecast[0][:2] == pytest.approx(chart.spots[-1][:2])
    assert chart.forecast[2].y == pytest.approx(plain.true_area(5), rel=0.08)
    assert not growth_chart(right.result).forecast


def test_only_those_who_signed_are_named_as_signing(study, visits):
    with study.as_reader("Reader B"):
        plain.sign(study, *visits[:3])
    letters.set_text(study, patient_of(study, visits[0]), "Mine", "")
    (page,) = printed(study, visits[0])
    assert all(part in page for part in (pages.DRAFT, "1 visit not signed", "3 visits signed", "by Reader B"))
    assert page.count("Reader A") == 1
    assert "by Reader A" in letter_for(study, visits[0]).authorship
    plain.sign(study, visits[3])
    assert pages.DRAFT not in printed(study, visits[0])[0]


def test_a_blind_grader_sees_neither_the_others_numbers_nor_their_words(study, visits):
    patient = patient_of(study, visits[0])
    changes.set_protocol(study, graders=("Reader A", "Reader B"))
    with study.as_reader("Reader B"):
        plain.draw(study, visits[-1], plain.picture(9, shot=3) > 200)
        plain.sign(study, *visits)
        letters.set_text(study, patient, "Secret", "")
        theirs = f"{plain.shown(study, visits[-1]).area_mm2:.2f} mm²"
        assert theirs in printed(study, visits[0])[0]
    for reader in ("Reader A", "Onlooker"):
        with study.as_reader(reader):
            everything = " ".join(printed(study, visits[0], with_report=True))
        assert not [word for word in (theirs, "Secret", "Reader B") if word in everything]


def test_the_doctors_words_stay_with_the_patient_and_nowhere_else(study, visits, left, tmp_path):
    patient = patient_of(study, visits[0])
    letters.set_text(study, patient, "First thought", "")
    letters.set_text(study, patient, "Second thought", "")
    assert b"First thought" not in all_bytes(study.folder)
    exporter.export(study, tmp_path / "out", pseudonymise=True)
    reports = [page for path in (tmp_path / "out/reports").iterdir() for page in page_texts(path)]
    assert b"thought" not in all_bytes(tmp_path / "out") + " ".join(reports).encode()
    with pytest.raises(UserError, match="shorten"):
        letters.set_text(study, patient, "x" * 10_001, "")
    assert letters.current_text(study, patient).impression == "Second thought"
    delete_visits(study, study.visits_of(patient))
    assert b"thought" not in all_bytes(study.folder)


def test_words_from_before_the_latest_visit_are_not_printed(study, visits):
    patient = study.patient(patient_of(study, visits[0]))
    old = letters.set_text(study, patient.id, "Stable", "").replace(date=plain.day(2.5))
    with changes.changing(study, "time passed") as change:
        change.update(patient, letters=(old,))
    assert letters.last_written(study, patient.id) == old
    assert "Stable" not in printed(study, visits[0])[0]


def test_a_letter_says_when_its_numbers_are_not_the_newest_images(study, visits):
    facts.correct_visit(study, visits[-1], {"ungradable": True})
    assert "is left out (ungradable)" in printed(study, visits[0])[0]


@pytest.mark.parametrize("word", ["word", "מילה"])
def test_long_words_run_on_to_a_second_page_and_none_is_lost(word, study, visits):
    letters.set_text(study, patient_of(study, visits[0]), "\n".join(f"{word} {n}." for n in range(100, 180)), "Last")
    pages_of_text = printed(study, visits[0])
    assert len(pages_of_text) > 1
    assert all(str(n) in " ".join(pages_of_text) for n in range(100, 180))
    assert "Last" in pages_of_text[-1]


def test_hebrew_runs_from_the_right_and_arabic_is_joined():
    def heights(line):
        return [contour[:, 1].max() for contour in sorted(outlines(line, False).contours, key=lambda c: c[:, 0].min())]

    lamed, yod = "\N{HEBREW LETTER LAMED}", "\N{HEBREW LETTER YOD}"
    assert heights(lamed + yod) == pytest.approx(heights(yod) + heights(lamed))
    seen = "\N{ARABIC LETTER SEEN}"
    assert outlines(seen * 3, False).width < 0.9 * 3 * outlines(seen, False).width
    section = pages.Section(pages.Head("", ""), [text(seen * 3, Style(40))])
    with pypdfium2.PdfDocument(pages.pdf([section])) as document:
        assert (document[0].render(1).to_numpy()[60:130, :200] < 60).mean() > 0.02


def test_a_cohorts_summary_gives_the_median_and_names_stay_text():
    (page,) = page_texts(cohort_summary(4, [1.0, 2.0, 4.0], [("<b>A", "A reason.")]))
    assert all(part in page for part in ("2.00 mm²/year (1.50 to 3.00)", "<b>A", "4 series, 3 of them"))


def test_the_outline_moves_evenly_between_visits_and_is_called_no_measurement(study, visits):
    pictures = Pictures(plain.result_of(study, visits[0]), study.pixels, side=300)
    lapse = TimeLapse(pictures)
    px_per_mm = pictures.of(lapse.visits[0]).px_per_mm[0]
    for years in (0, 0.5, 1, 2.25, 3):
        area = np.count_nonzero(lapse.distance(plain.day(years).toordinal()) < 0) / px_per_mm**2
        assert area == pytest.approx(plain.true_area(years), rel=0.05)
    assert [lapse.caption(plain.day(years).toordinal()) for years in (1, 1.5)] == ["January 2021", "between visits"]


def test_a_patient_is_shown_no_doubtful_visit_and_no_healing(study, visits, tmp_path):
    result = plain.result_of(study, visits[0])
    first, *others = result.visits
    larger = replace(first, lesion=others[-1].lesion)
    assert comparable_visits(replace(result, visits=(larger, *others))) == others
    swapped = plain.add_eye(study, tmp_path / "Q", (0, 3), "Q", 1, date={0: plain.day(3), 1: plain.day(0)})
    eyes = eyes_to_show(study, study.series(swapped[0].series))
    (page,) = page_texts(handout_pdf(eyes, study.pixels))
    assert "need another look" in page
    assert "mm²" not in page
    assert not Film(eyes, study.pixels, (320, 180)).days


def test_the_patients_words_follow_the_fovea_and_the_growth(study, visits, left):
    eyes = eyes_to_show(study, study.series(visits[0].series), renewed=True)
    (page,) = page_texts(handout_pdf(eyes, study.pixels))
    assert page.index("Your left eye") < page.index("Your right eye")
    assert f"grew from 2.9 to {eyes[1].latest.area_mm2:.1f}" in page
    assert "includes the centre" in patient_words.sentences(eyes[1])[1]
    overrides.place_fovea(study, plain.shown(study, visits[0]), (20, 20))
    assert "outside the patch" in patient_words.sentences(plain.result_of(study, visits[0]))[1]


def test_the_film_plays_from_the_first_visit_to_the_last(study, visits, tmp_path):
    film = Film(eyes_to_show(study, study.series(visits[0].series)), study.pixels, (320, 180))
    (tmp_path / "film.mp4").write_bytes(film.as_mp4())
    video = cv2.VideoCapture(str(tmp_path / "film.mp4"))
    frames = [video.read()[1] for _ in range(round(video.get(cv2.CAP_PROP_FRAME_COUNT)))]
    assert len(frames) / video.get(cv2.CAP_PROP_FPS) == pytest.approx(film.seconds, abs=0.1)
    assert film.days == [plain.day(year).toordinal() for year in range(4)]
    errors = [[np.abs(frames[n][..., ::-1] - film.frame(day).astype(int)).mean() for day in film.days] for n in (0, -1)]
    assert np.argmin(errors, axis=1).tolist() == [0, 3]
