"""The PDF files that span many eyes: a cohort's summary, and a comparison of methods."""

from collections.abc import Mapping, Sequence

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.reports import words
from fundus_viewer.reports.pages import BLUE, MARGIN, RIGHT, document

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")


def cohort_summary(eyes: int, rates: Sequence[float], first: Sequence[tuple[str, str]]) -> bytes:
    """`first` names the eyes that need a look, with the reasons."""
    with document() as pdf:
        pdf.title = "Cohort summary"
        pdf.subtitle = f"{eyes:,} series, {len(rates):,} of them with a growth rate"
        pdf.new_page()
        if rates:
            axes = pdf.axes(MARGIN + 12, pdf.y, RIGHT - MARGIN - 12, 55)
            axes.hist(rates, bins=int(np.clip(2 * len(rates) ** 0.5, 5, 40)), color=BLUE, rwidth=0.92)
            axes.set(xlabel="Growth (mm²/year)", ylabel="Series")
            axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
            pdf.y += 70
            low, middle, high = (words.figure(value) for value in np.percentile(rates, (25, 50, 75)))
            pdf.entry("Median (quartiles)", f"{middle} mm²/year ({low} to {high})")
        pdf.heading("Look at these first")
        for name, reasons in first or [("None", "No visit is flagged.")]:
            pdf.entry(name, reasons, indent=62)
        return pdf.to_bytes()


def comparison(
    subtitle: str,
    overall: Sequence[Sequence[str]],
    by_series: Sequence[Sequence[str]],
    curves: Mapping[str, tuple[Array, Array]],
) -> bytes:
    """`curves` holds each method's false and true positive rates."""
    with document() as pdf:
        pdf.title = "Comparison of methods"
        pdf.subtitle = subtitle
        pdf.new_page()
        pdf.table(["Method", "F1", "Precision", "Recall", "Seconds an image"], (55, 30, 30, 30, 30), overall)
        pdf.heading("ROC over the pixels of all test images", room=115)
        axes = pdf.axes(MARGIN + 14, pdf.y, 100, 100)
        for n, (name, (false, true)) in enumerate(curves.items()):
            axes.plot(
                false,
                true,
                color=COLOURS[n % len(COLOURS)],
                lw=1.2,
                label=f"{name} (area {np.trapezoid(true, false):.3f})",
            )
        axes.set(xlabel="False positive rate", ylabel="True positive rate", xlim=(-0.01, 1), ylim=(0, 1.01))
        axes.legend(loc="lower right", fontsize=7.5)
        pdf.y += 113
        pdf.heading("By series, over the splits that tested it")
        pdf.table(["Series", "Method", "F1", "Precision", "Recall", "Images"], (62, 46, 17, 19, 17, 17), by_series)
        return pdf.to_bytes()
