import datetime
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from fundus_viewer.reports.chart import Chart, Spot, fovea_chart, growth_chart
from fundus_viewer.reports.chart_layout import Box, Dot, Text, date_ticks, lay_out, value_ticks
from tests import plain


def width_of(text):
    return 6 * len(text)


def laid_out(chart, width=330, height=190):
    return lay_out(chart, width, height, 11, width_of)


def texts(layout):
    return [shape.text for shape in layout.shapes if isinstance(shape, Text)]


def test_ticks_are_round_numbers_from_zero_and_first_days_of_months():
    assert value_ticks(7.3, 4) == [0, 2, 4, 6, 8]
    assert value_ticks(0.3, 3) == [0, 0.1, 0.2, 0.3]
    first, last = (datetime.date(*day).toordinal() for day in ((2021, 3, 8), (2023, 2, 1)))
    assert date_ticks(first, last, 150, width_of) == [
        (datetime.date(year, 1, 1).toordinal(), str(year)) for year in (2022, 2023)
    ]
    assert [name for _, name in date_ticks(first, last, 300, width_of)][:2] == ["Jul 2021", "Jan 2022"]


def test_a_mistyped_year_still_gives_a_chart():
    spots = tuple(Spot(datetime.date(year, 1, 1).toordinal(), 1, year, "") for year in (1, 2021, 9999))
    assert list(laid_out(Chart("Area", spots=spots)).places) == [1, 2021, 9999]


def test_the_line_is_the_fit_in_its_confidence_band(study, visits):
    plain.sign(study, *visits)
    result = plain.result_of(study, visits[0])
    chart = growth_chart(result)
    x, y = np.array([spot[:2] for spot in chart.spots]).T
    fit = stats.linregress(x, y)
    spread = np.sqrt(np.sum((y - fit.intercept - fit.slope * x) ** 2) / 2)
    margin = stats.t.ppf(0.975, 2) * spread * np.sqrt(1 / 4 + (x[-1] - x.mean()) ** 2 / (4 * x.var()))
    end = chart.lines[0][-1]
    assert y == pytest.approx([plain.true_area(year) for year in range(4)], rel=0.04)
    assert (end.y, end.high - end.y) == pytest.approx((fit.intercept + fit.slope * x[-1], margin))
    assert [spot.y for spot in fovea_chart(result).spots] == [0] * 4


def test_a_slow_eye_lies_flat_and_a_fast_one_climbs(plain_methods, study, tmp_path):
    rises = []
    for name, areas in (("slow", (1.0, 1.6)), ("fast", (1.0, 7.0))):
        images = [plain.picture(area, shot=shot) for shot, area in enumerate(areas)]
        visits = plain.add_eye(study, tmp_path / name, (0, 3), name, images=images)
        layout = laid_out(growth_chart(plain.result_of(study, visits[0])))
        (_, first), (_, last) = layout.places.values()
        rises.append((first - last) / (layout.plot.bottom - layout.plot.top))
    assert rises[0] < 0.15 < 0.7 < rises[1]


def test_a_series_without_dates_or_scale_says_so(plain_methods, study, tmp_path):
    unknown = {0: "", 1: ""}
    visits = plain.add_eye(study, tmp_path / "in", (0, 1), date=unknown, um_per_px=unknown)
    result = plain.result_of(study, visits[0])
    assert {"Image 1", "Image 2", "Area in pixels (no scale); no dates"} <= set(texts(laid_out(growth_chart(result))))
    assert texts(laid_out(fovea_chart(result))) == ["A distance needs atrophy, a scale and the fovea."]


@pytest.mark.parametrize("size", [(330, 190), (560, 520)])
def test_left_out_visits_are_hollow_and_no_label_covers_another(size):
    reasons = {0: "before onset", 1: "before onset", 20: "poor image", 21: "a copy", 49: "at the frame"}
    spots = tuple(Spot(737_000 + 60 * n, 1 + n / 4, n, "", reasons.get(n, "")) for n in range(50))
    layout = laid_out(Chart("Area", spots=spots), *size)
    labels = [shape for shape in layout.shapes if isinstance(shape, Text)]
    boxes = [Box(x, y - 8, x + width_of(text), y) for (x, y), text, _ in labels]
    assert sum(shape.hollow for shape in layout.shapes if isinstance(shape, Dot)) == len(reasons) + 1  # and the key's
    assert [text for text in texts(layout) if text in reasons.values()] == list(dict.fromkeys(reasons.values()))
    assert not any(a.meets(b) for a, b in combinations(boxes, 2))
    assert all(Box(0, 0, *size).holds(corner) for box in boxes for corner in box.corners)
