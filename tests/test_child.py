"""The child process that does the window's long work, and rests between jobs."""

import multiprocessing
import os
import subprocess
import sys
import time

import pytest

from fundus_viewer.errors import UserError
from fundus_viewer.execution import child
from fundus_viewer.execution.child import Job, Message


def own_pid(progress):
    progress(0.5, "Half way")
    return os.getpid()


def refuse(progress):
    raise UserError("Not today.")


def never_end(progress):
    progress(0, "Begun")
    time.sleep(600)


def messages_of(job):
    return list(job.messages(timeout=120))


def worked_in(**options):
    report, outcome = messages_of(Job(own_pid, **options))
    assert (report, outcome.kind) == (Message("progress", (0.5, "Half way")), "done")
    return outcome.value


def ends(pid):
    living = [process for process in multiprocessing.active_children() if process.pid == pid]
    for process in living:
        process.join(60)
    return not any(process.is_alive() for process in living)


def test_one_process_does_job_after_job_but_not_one_that_must_be_alone():
    first = worked_in()
    alone = worked_in(alone=True)
    assert worked_in() == first != alone
    assert ends(alone)


def test_a_late_cancel_leaves_the_next_job_alone():
    finished = Job(own_pid)
    messages_of(finished)
    following = Job(own_pid)
    finished.cancel()
    assert messages_of(finished) == []
    assert messages_of(following)[-1] == Message("done", finished.pid)


def test_of_two_processes_that_worked_at_once_one_rests():
    first, second = Job(own_pid), Job(own_pid)
    assert [messages_of(job)[-1].value for job in (first, second)] == [first.pid, second.pid]
    assert ends(first.pid)
    assert worked_in() == second.pid


def test_a_process_whose_job_failed_or_was_cancelled_is_ended():
    failing = Job(refuse)
    assert messages_of(failing) == [Message("failed", "Not today.")]
    assert ends(failing.pid)
    endless = Job(never_end)
    next(endless.messages(timeout=120))
    endless.cancel()
    assert ends(endless.pid)


def test_a_process_that_died_while_resting_is_replaced():
    first = worked_in()
    os.kill(first, 9)
    assert ends(first)
    assert worked_in() != first


def test_a_long_rest_ends_the_process(monkeypatch):
    monkeypatch.setattr(child, "REST_SECONDS", 0.05)
    assert ends(worked_in())


@pytest.mark.parametrize("ending", ["sys.exit()", "os._exit(9)"])
def test_a_resting_process_ends_with_its_program(ending):
    """It shares the program's output, which is therefore closed only once both have ended."""
    script = f"import os, sys; from tests.test_child import worked_in; print(worked_in(), flush=True); {ending}"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (ended.stdout.strip().isdigit(), ended.stderr) == (True, "")
