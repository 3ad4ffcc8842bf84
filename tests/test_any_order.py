"""Whatever a reader does, in whatever order: nothing is stale, no decision is lost, and no signed number moves."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from fundus_viewer.errors import UserError
from fundus_viewer.methods import Card, Model
from fundus_viewer.study import changes
from fundus_viewer.study.consensus import counting_readings
from fundus_viewer.study.deletion import delete_visits
from fundus_viewer.study.derived import Derived
from fundus_viewer.study.history import Version
from fundus_viewer.study.integrity import check
from fundus_viewer.study.seals import WouldReopen
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import DiscStatus, Eye
from fundus_viewer.workflows.analysis import findings, models, renew, results
from fundus_viewer.workflows.analysis.pipeline import analyse
from fundus_viewer.workflows.ingest.importer import import_images
from fundus_viewer.workflows.review import corrections, disc_labels, facts, overrides
from tests import plain
from tests.helpers import circle

STEPS = 45
GRADERS = (None, "B", "C")
SHAPE = (plain.SIZE, plain.SIZE)
_FOUND = {}


@pytest.fixture(autouse=True)
def _quick_afresh(plain_methods, monkeypatch):
    """The two slow pure functions are remembered by their very arguments, so that computing afresh is quick."""

    def remembered(function, key):
        return lambda *given: _FOUND.get(name := key(*given)) or _FOUND.setdefault(name, function(*given))

    monkeypatch.setattr(findings, "map_vessels", remembered(findings.map_vessels, lambda pixels, _: pixels.tobytes()))
    monkeypatch.setattr(findings, "align", remembered(findings.align, lambda *maps: maps))

    def propose(self, request):
        level = request.model.weights["level"][0] if request.model else 175
        return [(255 * scan.view((96, 96)) - level)[None] / 40 + 0.5 for scan in request.scans]

    monkeypatch.setattr(plain.Bright, "propose", propose)


class Clinic:
    """It does a random thing, and keeps its own note of what has been decided."""

    def __init__(self, folder, seed):
        self.chance = random.Random(seed)
        self.study = Study(folder / "study", "A", create=True)
        changes.set_protocol(self.study, graders=("B", "C"))
        self.files = [
            plain.write_eye(folder / name, (0, 1, 2), name, eye) / f"{n}.png"
            for eye, name in enumerate("PQ")
            for n in range(3)
        ]
        self.outlines, self.foveas, self.discs, self.signed = {}, {}, {}, {}
        self.done = Counter()
        for file in self.files[:4]:
            import_images(self.study, file)

    def step(self):
        names = [name.removeprefix("do_") for name in dir(self) if name.startswith("do_")]
        name = self.chance.choice([*names, "sign", "sign", "blind"]) if self.study.all_visits() else "import"
        visit = self.chance.choice(self.study.all_visits() or [None])
        state = self.chance.getstate()
        try:
            getattr(self, f"do_{name}")(visit)
        except WouldReopen as refusal:
            self.check_decisions()
            if self.chance.random() < 0.3:
                return
            for _, reading in refusal.signed:
                if name not in ("edit", "blind") or reading.grader == self.editor:
                    del self.signed[reading.visit, reading.grader]
            self.chance.setstate(state)
            with self.study.reopening():
                getattr(self, f"do_{name}")(visit)
            self.done["reopen"] += 1
        except UserError as refusal:
            if "not aligned" not in str(refusal):
                raise
        self.done[name] += 1

    def do_import(self, _):
        import_images(self.study, self.chance.choice(self.files))

    def do_rename(self, visit):
        patient = self.study.patient(self.study.series(visit.series).patient)
        facts.rename_patient(self.study, patient, f"R{self.chance.randrange(99)}", None, None)

    def do_move(self, visit):
        where = self.chance.choice([{"patient": "P"}, {"patient": "Q"}, {"eye": Eye.OS}, {"eye": Eye.OD}])
        facts.correct_visit(self.study, visit, where, whole_series=self.chance.random() < 0.5)

    def do_redate(self, visit):
        facts.correct_visit(self.study, visit, {"date": plain.day(self.chance.uniform(-2, 4))})

    def do_rescale(self, visit):
        side = plain.UM * self.chance.choice([1.03, 2])
        facts.correct_visit(self.study, visit, {"scale": visit.scale.replace(x=side, y=side)})

    def do_ungradable(self, visit):
        facts.correct_visit(self.study, visit, {"ungradable": not visit.ungradable})

    def do_edit(self, visit):
        self.editor = self.study.grader
        outline = circle(SHAPE, *plain.FOVEA, self.chance.choice([22, 22.2, 27]))
        plain.draw(self.study, visit, outline)
        self.outlines[visit.id, self.editor] = outline

    def do_sign(self, visit):
        before = plain.shown(self.study, visit)
        if not before.finished:
            plain.sign(self.study, visit)
            self.signed[visit.id, self.study.grader] = self.numbers(plain.shown(self.study, visit))
            self.outlines[visit.id, self.study.grader] = before.mask()

    def do_blind(self, visit):
        with self.study.as_reader(self.chance.choice("BC")):
            self.do_edit(visit)
            self.do_sign(visit)

    def do_fovea(self, visit):
        point = self.chance.randrange(40, 150), self.chance.randrange(40, 150)
        overrides.place_fovea(self.study, plain.shown(self.study, visit), point)
        self.foveas[visit.id] = point

    def do_reference(self, visit):
        overrides.pin_reference(self.study, plain.shown(self.study, visit))

    def do_disc(self, visit):
        disc = circle(SHAPE, self.chance.choice([90, 170]), 92, 13)
        disc_labels.store_label(self.study, visit, corrections.plain_scan(self.study, visit), disc, DiscStatus.EXACT)
        self.discs[visit.id] = disc

    def do_model(self, _):
        level = self.chance.choice([None, 150.0, 200.0])
        models.adopt(
            self.study, "atrophy-net", level and Model(Card(method="atrophy-net"), {"level": np.array([level])})
        )

    def do_delete(self, visit):
        delete_visits(self.study, [visit])
        self.foveas.pop(visit.id, None)
        self.discs.pop(visit.id, None)
        for grader in GRADERS:
            self.outlines.pop((visit.id, grader), None)
            self.signed.pop((visit.id, grader), None)

    def do_close_and_open(self, _):
        self.study.close()
        self.study = Study(self.study.folder, "A")

    @staticmethod
    def numbers(one):
        return one.status, one.visit.date, one.lesion, one.peripapillary_mm2, one.frame

    def seen_by(self, visit, grader):
        return results.measure(results.state_of(self.study, self.study.visit(visit).series, grader)).of(visit)

    def check_decisions(self):
        for (visit, grader), outline in self.outlines.items():
            one = self.seen_by(visit, grader)
            assert np.array_equal(one.mask(), outline)
            assert (self.numbers(one) if one.seal else None) == self.signed.get((visit, grader))
        for visit, point in self.foveas.items():
            assert self.study.visit(visit).fovea.point == point
        for number, disc in self.discs.items():
            visit = self.study.visit(number)
            assert np.array_equal(self.study.mask(visit, self.study.disc_label(visit).mask).unpacked(), disc)

    def check_against_afresh(self, series):
        records = self.study.records(series)
        task = replace(
            renew.task_for(self.study, records, to_compute=True), derived=Derived(), images=self.study.pixels
        )
        analysis = analyse(task)
        readings = counting_readings(records, Derived(), None)
        reviewed = {visit: Version(one.outline, records.mask_of(one), one) for visit, one in readings.items()}
        afresh = results.measure(results.SeriesState(records, analysis, analysis.proposals | reviewed, True))

        unrenewed = results.series_result(self.study, series)
        assert unrenewed.growth.area in (None, afresh.growth.area)
        assert all(one.lesion in (None, afresh.of(one.visit.id).lesion) for one in unrenewed.visits)
        assert results.measure(results.renewed_state(self.study, series, None)) == afresh
        for visit, seal in records.seals:  # a signed number is still in the frame of the rest of its curve
            frame = analysis.layout.frames[visit]
            assert (seal.frame.matrix, seal.frame.scale) == (frame.matrix, frame.scale) or seal.basis is None


@pytest.mark.parametrize("seed", range(6))
def test_any_order(seed, tmp_path):
    clinic = Clinic(tmp_path, seed)
    for _ in range(STEPS):
        clinic.step()
        for series in clinic.study.all_series():
            clinic.check_against_afresh(series.id)
        clinic.check_decisions()
    assert clinic.done["reopen"]
    assert check(clinic.study, models.hash_of_file) == []
    clinic.study.close()
