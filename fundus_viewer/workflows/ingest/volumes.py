"""Keep the OCT that comes with an image: from the image's own file, or from a DICOM file that names the image."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from fundus_viewer.errors import UserError
from fundus_viewer.importing.kinds import OtherKind
from fundus_viewer.importing.oct import NO_GEOMETRY, VolumeReader, read_volume
from fundus_viewer.importing.reading import Found, Input, Skipped, stamp_of
from fundus_viewer.study.changes import changing
from fundus_viewer.study.packing import digest_of
from fundus_viewer.study.records import Oct, Source
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Modality

if TYPE_CHECKING:
    from fundus_viewer.importing.dicom_oct import ScanFile

NO_IMAGE = "It is an OCT scan whose fundus image is not in the study; import the two files together."
HAS_LARGER = "It is an OCT scan whose fundus image has another with more B-scans, which is the one that is kept."


def keep(study: Study, read: VolumeReader, stamp: str | None = None, unless_under: int = 0) -> Oct:
    """The volume is on the study's disk before any record names it. It is safe to call from several threads."""
    volume = read_volume(read)
    if isinstance(volume, UserError):
        return Oct(note=str(volume), stamp=stamp)
    if len(volume.scans) < unless_under:
        return Oct(note=HAS_LARGER, stamp=stamp)
    study.volumes.add(volume)
    return Oct(volume=volume.hash, scans=len(volume.scans), stamp=stamp)


def attach(study: Study, found: Mapping[int, Oct]) -> None:
    """By visit. A volume gives way only to one with as many B-scans, so a damaged export loses nothing."""
    if not found:
        return
    with changing(study, "an OCT scan was imported", undoable=False) as change:
        for number, oct in found.items():
            visit = study.visit(number)
            if oct.volume and not study.volumes.path(oct.volume).exists():
                raise UserError("The study was changed in another window while an OCT was read; import it again.")
            if visit.oct is None or oct.scans >= visit.oct.scans:
                change.update(visit, oct=oct)


def of_recalled(study: Study, image: Found) -> Oct | None:
    """For a file that was not read again: what the study kept of it for another visit."""
    twins = (visit for visit in study.visits_with(image.hash) if visit.source.stamp == image.stamp)
    return next((visit.oct for visit in twins if visit.oct), None)


class DicomSeries(NamedTuple):
    """The files of one DICOM volume."""

    names: list[str]
    files: list[ScanFile]


def dicom_series(source: Input, skipped: Iterable[Skipped]) -> list[DicomSeries]:
    """Among the files that were passed over as no fundus images."""
    names = [one.file for one in skipped if one.reason == OtherKind.OCT.reason and one.file in source.paths]
    if not names:
        return []
    from fundus_viewer.importing.dicom_oct import read_header  # slow to import

    series: dict[object, DicomSeries] = defaultdict(lambda: DicomSeries([], []))
    for name in names:
        if file := read_header(source.paths[name]):
            facts = file.facts
            is_part = file.frames == 1 and facts.uids and facts.uids[1]
            key = (facts.replace(uids=None), facts.uids and facts.uids[1], file.fundus_uid) if is_part else name
            series[key].names.append(name)
            series[key].files.append(file)
    return list(series.values())


def import_dicom_scans(study: Study, source: Input, skipped: Sequence[Skipped]) -> list[Skipped]:
    """Give each DICOM volume to its image. The result is what is still passed over."""
    everything = dicom_series(source, skipped)
    if not everything:
        return list(skipped)
    from fundus_viewer.importing.dicom_oct import read_scans

    by_uid = defaultdict(list)
    for visit in study.all_visits():
        for uid in filter(None, visit.source.facts.uids or ()):
            by_uid[uid].append(visit)
    reasons: dict[str, str | None] = {}
    for names, files in sorted(everything, key=lambda series: -sum(file.frames for file in series.files)):
        scan = files[0]
        # A scan that names no image is not placed, but the infrared image of its examination says why.
        named = by_uid.get(scan.fundus_uid or (scan.facts.uids[0] if scan.facts.uids else ""), [])
        visits = [study.visit(visit.id) for visit in named if _may_lie_on(study, scan, visit.source)]
        if len({visit.pixels for visit in visits}) != 1:
            reasons |= dict.fromkeys(names, NO_IMAGE if scan.fundus_uid else NO_GEOMETRY)
            continue
        stamp = digest_of([stamp_of(source, name) for name in names])
        oct = visits[0].oct
        if oct is None or oct.stamp != stamp:
            read = partial(read_scans, files, visits[0].shape, visits[0].source.header_scale)
            oct = keep(study, read, stamp, unless_under=oct.scans if oct else 0)
        attach(study, {visit.id: oct for visit in visits})
        reasons |= dict.fromkeys(names, oct.note)
    return [Skipped(one.file, reason) for one in skipped if (reason := reasons.get(one.file, one.reason))]


def _may_lie_on(study: Study, scan: ScanFile, image: Source) -> bool:
    """Programs that anonymise files can give the images of different eyes one UID."""
    facts = scan.facts
    same_patient = not facts.patient or study.code_for("id", facts.patient) == image.facts.patient
    agrees = {"patient": same_patient, "eye": facts.eye in (None, image.facts.eye)}
    contradicts = any(not agreed and image.origins.get(fact) == "header" for fact, agreed in agrees.items())
    return not contradicts and bool(scan.fundus_uid or image.facts.modality is Modality.NIR)
