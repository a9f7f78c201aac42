"""What a request will do, in words: how much it trains, and why any stored run is redone."""

from collections import Counter, defaultdict

from fairpipe.errors import listing
from fairpipe.plan.jobs import Jobs
from fairpipe.specs import GrowSpec, Spec, TrainSpec, TranslateSpec


def workload(pending: list[Spec]) -> str:
    models = sum(len(job.points) for job in pending if isinstance(job, TrainSpec))
    models += sum(isinstance(job, GrowSpec) for job in pending)
    translators = sum(isinstance(job, TranslateSpec) for job in pending)
    gigabytes = sum(job.context.disk_mb for job in pending) / 1000
    return (
        f"This request trains {models:,} model(s) and {translators:,} translator(s), and needs "
        f"roughly {gigabytes:,.1f} GB of disk besides any downloads."
    )


def reasons(jobs: Jobs, pending: list[Spec]) -> list[str]:
    by_reason: dict[str, set[str]] = defaultdict(set)
    for job in pending:
        for reason in jobs.stored.why_redone(job):
            by_reason[reason].add(job.file)
    sentences = [
        f"Stored runs will be redone ({_by_stage(jobs.built_on(pending, files))}): {reason}"
        for reason, files in by_reason.items()
    ]
    if edited := [job for job in pending if jobs.edited.get(job.file)]:
        names = sorted({name for job in edited for name in jobs.edited[job.file]})
        sentences.append(f"Your own code ({listing(names, limit=6)}) runs in {_by_stage(edited)}.")
    return sentences + [
        f"{file} is damaged or from a newer fairpipe, so the run beside it cannot be reused."
        for file in jobs.stored.unreadable
        if file.with_name("run.json").exists()
        and file.relative_to(jobs.results).as_posix() not in jobs
    ]


def _by_stage(jobs: list[Spec]) -> str:
    return ", ".join(f"{n:,} {stage}" for stage, n in Counter(job.stage for job in jobs).items())
