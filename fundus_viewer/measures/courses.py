"""From an eye's injections to its courses of treatment."""

import datetime
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fundus_viewer.study.records import Course, Injection, Treatment, drug_key

PAUSE = datetime.timedelta(183)
"""Injections that are six months apart, or more, belong to two courses."""

LASTS = datetime.timedelta(60)
"""How long after its last injection a course ends: the longest usual time between two."""


def courses_of(treatment: Treatment | None) -> tuple[Course, ...]:
    """In order of their starts. Those of two drugs overlap only where both were given side by side."""
    if treatment is None:
        return ()
    runs = list(_runs(treatment.injections))
    courses = [_ended_by_a_switch(run, runs) for run in runs]
    for stated in treatment.stated:
        courses = _with_stated(courses, stated, runs)
    return tuple(sorted(courses, key=lambda course: course.start))


def _runs(injections: Sequence[Injection]) -> Iterator[Course]:
    """An injection of no named drug continues the one before it or, failing that, the first that is named."""
    drug = next((injection.drug for injection in injections if injection.drug), "")
    runs: dict[str, list[list[Injection]]] = defaultdict(list)
    for injection in injections:
        drug = injection.drug or drug
        of_drug = runs[drug_key(drug)]
        if not of_drug or injection.date - of_drug[-1][-1].date >= PAUSE:
            of_drug.append([])
        of_drug[-1].append(injection)
    for run in (run for of_drug in runs.values() for run in of_drug):
        dates = tuple(injection.date for injection in run)
        name = next((injection.drug for injection in run if injection.drug), "")
        yield Course(drug=name, start=dates[0], stop=dates[-1] + LASTS, injections=dates)


def _ended_by_a_switch(run: Course, runs: Sequence[Course]) -> Course:
    later_starts = [other.start for other in runs if other.start > run.injections[-1]]
    return run.replace(stop=min([run.injections[-1] + LASTS, *later_starts]))


def _with_stated(courses: Sequence[Course], stated: Course, runs: Sequence[Course]) -> list[Course]:
    """Injections that continue a stated course become part of it, and say when it ends if it had no stop."""
    starts = {(run.drug, run.start) for run in runs}
    alike = [
        course
        for course in courses
        if (course.drug, course.start) in starts
        and (not stated.drug or not course.drug or drug_key(stated.drug) == drug_key(course.drug))
        and course.start <= (stated.stop or datetime.date.max)
        and stated.start <= (course.stop or datetime.date.max)
    ]
    if not alike:
        return [*courses, stated]
    first = min(alike, key=lambda course: course.start)
    stop = max(filter(None, (first.stop, stated.stop)))
    joined = first.replace(drug=first.drug or stated.drug, start=min(first.start, stated.start), stop=stop)
    return [joined if course is first else course for course in courses]
