"""What a signature rests on, and whether that still holds."""

from collections.abc import Iterator, Sequence

from fundus_viewer.arrays import Point
from fundus_viewer.errors import UserError
from fundus_viewer.study.frames import Basis
from fundus_viewer.study.readings import Outline, Premises, Reading
from fundus_viewer.study.records import HandAlignment, Line, Visit
from fundus_viewer.study.series_records import SeriesRecords

NAMED_VISITS = 8


class WouldReopen(UserError):
    """A change was not made, because it would alter signed numbers. `Study.reopening` lets it through."""

    def __init__(self, reason: str, signed: Sequence[tuple[Visit, Reading]]) -> None:
        self.reason = reason
        self.signed = signed
        names = list({visit.id: _as_signed(visit, reading) for visit, reading in signed}.values())
        more = f" and {len(names) - NAMED_VISITS:,} more" if len(names) > NAMED_VISITS else ""
        noun = "visit" if len(names) == 1 else "visits"
        self.visits = f"the signed {noun} of {', '.join(names[:NAMED_VISITS])}{more}"
        super().__init__(
            f"The change ({reason}) would alter the numbers of {self.visits}, so it was not made; "
            "make it in the window, which can reopen them."
        )


def _as_signed(visit: Visit, reading: Reading) -> str:
    date = reading.seal.premises.date if reading.seal and reading.seal.premises else visit.date
    return f"{date.day} {date:%b %Y}" if date else visit.file


def premises_of(
    records: SeriesRecords,
    visit: Visit,
    outline: Outline,
    basis: Basis | None,
    disc: str | None,
    apart: tuple[int, ...] = (),
) -> Premises:
    """As they stand now, for a visit that is measured by `basis` and whose disc was last seen as `disc`."""
    shares_with = records.visits if basis else {visit.id: visit}  # a visit that is not aligned stands alone

    def latest(holders: list[Visit]) -> Visit | None:
        return next((holder for holder in holders if holder.id in shares_with), None)

    fovea = latest(records.with_fovea)
    divider = latest(records.with_divider)
    line = divider and divider.divider and divider.divider.line
    calibrated = latest(records.calibrated)
    pinned = latest(records.pinned)
    reference = pinned or (records.visits.get(basis.reference) if basis else None)
    gave_scale = records.visits.get(basis.scale_from) if basis and basis.scale_from else None
    scaled_by = _distinct(reference if basis else visit, gave_scale, calibrated)
    placed_through = _distinct(visit, fovea, divider if line else None, calibrated)
    label = records.discs.get(visit.id)
    return Premises(
        series=records.series.id,
        eye=records.series.eye,
        modality=records.series.modality,
        date=visit.date,
        ungradable=visit.ungradable,
        min_focus_um=records.settings.protocol.min_focus_um if outline.run else None,
        reference=reference and reference.id,
        scales=tuple((holder.id, holder.scale) for holder in scaled_by),
        fovea=(fovea.id, fovea.fovea.point) if fovea and fovea.fovea else None,
        divider=(divider.id, line) if divider and line else None,
        by_hand=tuple((holder.id, holder.by_hand) for holder in placed_through if holder.by_hand),
        disc=label.mask if label else disc,
        shared=tuple(_shared(records, apart, fovea, divider)) if basis else (),
        apart=apart,
    )


def _shared(
    records: SeriesRecords, apart: tuple[int, ...], fovea: Visit | None, divider: Visit | None
) -> Iterator[tuple[int, Point | Line | None, HandAlignment | None]]:
    """What the eye's other series hold that is later than this one's own. One that is new is taken to be linked."""
    fovea_placed = fovea.fovea.change if fovea and fovea.fovea else 0
    line_drawn = divider.divider.change if divider and divider.divider else 0
    for sibling in records.siblings:
        if sibling.series.id in apart:
            continue
        for holder in sibling.with_fovea[:1]:
            if holder.fovea and holder.fovea.change > fovea_placed:
                yield holder.id, holder.fovea.point, holder.by_hand
        for holder in sibling.with_divider[:1]:
            if holder.divider and holder.divider.change > line_drawn:
                yield holder.id, holder.divider.line, holder.by_hand


def _distinct(*visits: Visit | None) -> list[Visit]:
    by_number = {visit.id: visit for visit in visits if visit}
    return [by_number[number] for number in sorted(by_number)]


def holds(records: SeriesRecords, signed: Reading) -> bool:
    """Whether all that a signed reading's numbers rest on is as it was."""
    seal = signed.seal
    if seal is None or seal.premises is None:
        return False
    visit = records.visits[signed.visit]
    return seal.premises == premises_of(
        records, visit, signed.outline, seal.basis, seal.premises.disc, seal.premises.apart
    )


def can_return(records: SeriesRecords, signed: Reading) -> bool:
    """Whether an earlier signature would be true again, and would agree with those made since."""
    assert signed.seal is not None
    present = records.sealed_basis
    own = signed.seal.basis
    same_basis = not (present and own) or (present.reference, present.scale) == (own.reference, own.scale)
    return signed.visit in records.visits and same_basis and holds(records, signed)
