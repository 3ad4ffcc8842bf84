"""An eye's results in a patient's words. They are as careful as the doctor's, and hold no forecast."""

import datetime
from collections.abc import Sequence

from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.reports.words import figure

BETWEEN = "between visits"
UNCHECKED = "Your doctor has not checked all of these outlines yet."
ABOUT = (
    "Geographic atrophy is a late form of dry macular degeneration. Patches of the retina, the layer at the back of "
    "the eye that senses light, slowly wear thin. It usually leaves your sight to the sides as it is."
)
ADVICE = "If your sight changes suddenly, or straight lines look wavy, contact your eye clinic straight away."


def title(result: SeriesResult) -> str:
    return f"Your {result.series.eye.in_words}" if result.series.eye else "Your eye"


def month(date: datetime.date | None) -> str:
    return f"{date:%B %Y}" if date else ""


def has_patch(one: VisitResult | None) -> bool:
    return bool(one and one.lesion and one.lesion.area_px)


def sentences(result: SeriesResult) -> list[str]:
    latest = result.latest
    if latest is None or latest.lesion is None:
        return ["These pictures need another look before they can be shown."]
    if not has_patch(latest):
        return ["No worn patch was found in this picture."]
    centre = {
        True: "The patch includes the centre of your sight.",
        False: "The centre of your sight is outside the patch.",
        None: "Your doctor can say how near the centre it is.",
    }
    return [_change(result), centre[latest.lesion.fovea_involved]]


def _change(result: SeriesResult) -> str:
    rate = result.growth.area
    if len(result.visits) == 1:
        return "Later pictures will show whether the patch changes."
    if rate is None:
        return "These pictures cannot tell yet how fast the patch changes."
    first, *_, last = (one for one in result.visits if one.used)
    if rate.low is None:
        has_grown = result.last_change and result.last_change.is_detectable and rate.value > 0
    else:
        has_grown = rate.low > 0
    if not has_grown:
        return f"Since {month(first.visit.date)}, these pictures show no growth that we can be sure of."
    sizes = f"from {figure(first.area_mm2, digits=1)} to {figure(last.area_mm2, digits=1)}\N{NO-BREAK SPACE}mm²"
    return f"Between {month(first.visit.date)} and {month(last.visit.date)} the patch grew {sizes}."


def key(eyes: Sequence[SeriesResult], with_first: bool) -> list[str]:
    """What the marks on the pictures mean. `with_first` is for pictures that keep the first outline in white."""
    shown = [result.latest for result in eyes if result.latest]
    parts = []
    if any(map(has_patch, shown)):
        parts.append("Coloured line: a worn patch of retina.")
    if with_first:
        parts.append("White line: how it was at first.")
    foveas = [one.frame.fovea for one in shown if one.frame and one.frame.fovea]
    if foveas:
        about = "roughly " if any(fovea.error_px for fovea in foveas) else ""
        parts.append(f"Cross: {about}the centre of your sight.")
    return parts
