"""Check a series before it is joined: which visits are copies, and which have a date that their atrophy contradicts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from fundus_viewer.measures.date_check import Size, check_dates, likeliest_date
from fundus_viewer.measures.growth import JUMP_MM
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.frames import magnification
from fundus_viewer.study.readings import Outline
from fundus_viewer.study.records import IDENTITY, Record
from fundus_viewer.study.series_records import SeriesRecords
from fundus_viewer.workflows.analysis.layout import Layout

USUAL_FIELD_MM = 8.8
"""Without a scale, sizes are judged as if the field were 30°. No measure depends on it."""

UNSURE_SHARE = 0.25
"""A method errs much alike at every visit, so only this share of the area that it is unsure of can hide a date."""

CLASSES_UNSURE_MM = 0.3
"""What is added to the error of √area where a method finds classes: its F1 is about 0.8, not 0.95."""


class OwnSize(Record):
    """A visit's lesion as its own image shows it, before any other visit has a say. In the file's pixels."""

    area_px: float
    unsure_px: float = 0.0
    touches_frame: bool = False
    from_classes: bool = False

    @property
    def unsure_root_px(self) -> float:
        """What the method's doubt adds to the error of √area. An outline that is all doubt may be nothing."""
        if self.unsure_px >= self.area_px:
            return float(self.unsure_px**0.5)
        share = max(UNSURE_SHARE, (self.unsure_px / self.area_px) ** 4)
        return float(self.area_px**0.5 - (self.area_px - share * self.unsure_px) ** 0.5)

    @staticmethod
    def of(outline: Outline) -> OwnSize:
        from_classes = outline.classes is not None
        return OwnSize(
            area_px=outline.area_px, touches_frame=Flag.TOUCHES_FRAME in outline.flags, from_classes=from_classes
        )


class OrderVerdict(NamedTuple):
    flags: dict[int, Flag]
    decided: bool
    """False where a date is wrong, and it cannot be told which."""


def check_order(
    records: SeriesRecords, layout: Layout, sizes: Mapping[int, OwnSize], signed: Collection[int] = ()
) -> OrderVerdict:
    judged = {size.visit: size for size in _judged(records, layout, sizes, signed)}
    copies = _copies(records, layout, judged, signed)
    verdict = check_dates(tuple(size for visit, size in judged.items() if visit not in copies))
    flags = dict.fromkeys(verdict.odd, Flag.OUT_OF_ORDER) | dict.fromkeys(copies, Flag.DUPLICATE)
    return OrderVerdict(flags, verdict.decided)


def _judged(
    records: SeriesRecords, layout: Layout, sizes: Mapping[int, OwnSize], signed: Collection[int]
) -> list[Size]:
    """The visits whose areas can be compared: dated, aligned, sound, and showing the whole lesion.

    A lesion that the frame cuts is at least as large as it seems, so it counts where a later one is far smaller.
    """
    images_a_day = Counter(visit.date for visit in records.visits.values())
    reference_width = layout.placements[layout.basis.reference].width_px
    judged = []
    for number, own in sizes.items():
        visit = records.visits[number]
        placement = layout.placements[number]
        frame = placement.frame
        aimed_elsewhere = not placement.shows_macula and images_a_day[visit.date] > 1
        doubted = placement.doubted and number not in signed
        if visit.date is None or frame.matrix is None or visit.ungradable or aimed_elsewhere or doubted:
            continue
        guessed_mm = USUAL_FIELD_MM / reference_width / magnification(frame.matrix or IDENTITY)
        mm_per_px = frame.um_per_px / 1000 if frame.um_per_px else guessed_mm
        root = own.area_px**0.5 * mm_per_px
        unsure = own.unsure_root_px * mm_per_px + CLASSES_UNSURE_MM * own.from_classes
        judged.append(Size(number, visit.date.toordinal(), round(root, 4), round(unsure, 4), number in signed))
    whole = [size for size in judged if not sizes[size.visit].touches_frame]
    return [size for size in judged if size in whole or _exceeds_all_later(size, whole)]


def _exceeds_all_later(size: Size, others: list[Size]) -> bool:
    later = [other.root_mm + other.unsure_mm for other in others if other.day > size.day]
    return bool(later) and size.root_mm - size.unsure_mm > max(later) + JUMP_MM


def _copies(records: SeriesRecords, layout: Layout, judged: Mapping[int, Size], signed: Collection[int]) -> set[int]:
    """Of each picture that is there more than once, all but the visit whose date is borne out."""
    by_picture = defaultdict(list)
    for visit in records.visits.values():
        if not visit.ungradable:
            by_picture[layout.placements[visit.id].picture].append(visit.id)
    groups = [group for group in by_picture.values() if len(group) > 1]
    others = tuple(size for visit, size in judged.items() if not any(visit in group for group in groups))
    copies = set()
    for group in groups:
        dates = {records.visits[visit].date for visit in group} - {None}
        kept = {visit for visit in group if visit in signed}
        if not kept and (len(dates) < 2 or not others):
            kept = {group[0]}
        elif not kept and (original := likeliest_date(tuple(judged[one] for one in group if one in judged), others)):
            kept = {original.visit}
        copies |= set(group) - kept
    return copies
