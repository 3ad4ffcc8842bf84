import shutil

import pytest
from distributed import Client, LocalCluster

from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import batch
from tests.helpers import column, rows

OPTIONS = batch.Options(reports=False)


@pytest.fixture(scope="module")
def cohort(eye, tmp_path_factory):
    root = tmp_path_factory.mktemp("cohort")
    for n in range(6):
        sheet = shutil.copytree(eye.images, root / f"in/eye{n}") / "visits.csv"
        sheet.write_text(sheet.read_text().replace("P1", f"P{n}").replace("22.9", f"2{n}.9"))
    batch.analyse(root / "in", root / "alone", OPTIONS)
    return root


def same_measures(out, cohort):
    """Thread counts differ between processes, and with them the last bits of a network's sums."""
    for table, name in (("measurements.csv", "area_mm2"), ("growth.csv", "mm2_per_year")):
        found, expected = (list(map(float, column(folder / table, name))) for folder in (out, cohort / "alone"))
        assert found == pytest.approx(expected, rel=1e-4)
    assert rows(out / "problems.csv") == []


def test_local_workers_give_the_same_measures(cohort, cli, tmp_path):
    cli("analyse", cohort / "in", "--out", tmp_path, "--no-reports", "--workers", 2)
    same_measures(tmp_path, cohort)


def test_a_scheduler_survives_a_killed_worker(cohort, tmp_path):
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
    ):
        victims = [cluster.workers[0].process.process._process]

        def progress(_, stage):
            if stage.startswith("Analysed 1 "):
                victims.pop().kill()

        batch.analyse(
            cohort / "in", tmp_path, batch.Options(reports=False, scheduler=cluster.scheduler_address), progress
        )
    assert not victims
    same_measures(tmp_path, cohort)


def test_an_interrupted_run_resumes_and_a_bad_series_stops_no_other(cohort, cli, tmp_path):
    def interrupt(_, stage):
        if stage.startswith("Analysed 2 "):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        batch.analyse(cohort / "in", tmp_path, OPTIONS, interrupt)
    written = (tmp_path / "masks/eye0/visit_01.png").stat().st_mtime_ns
    batch.analyse(cohort / "in", tmp_path, OPTIONS)
    assert (tmp_path / "masks/eye0/visit_01.png").stat().st_mtime_ns == written
    same_measures(tmp_path, cohort)

    with Study(tmp_path / "study") as study:
        study._database.save(study.visit(5).replace(pixels="0" * 64))
    cli("analyse", tmp_path / "study", "--out", tmp_path, "--method", "gabor-kmeans", status=1)
    assert column(tmp_path / "growth.csv", "patient") == ["P0", "P2", "P3", "P4", "P5"]
    assert len(rows(tmp_path / "problems.csv")) == 4
    assert (tmp_path / "summary.pdf").exists()


def test_a_scheduler_without_workers_says_what_it_waits_for(eye, tmp_path):
    def interrupt(why):
        raise KeyboardInterrupt(why)

    with LocalCluster(
        n_workers=0, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        options = batch.Options(reports=False, scheduler=cluster.scheduler_address, waiting=interrupt)
        with pytest.raises(KeyboardInterrupt, match="no workers"):
            batch.analyse(eye.images, tmp_path, options)
