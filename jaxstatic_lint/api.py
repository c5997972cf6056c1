"""The one door to the analysis. Nothing here imports the engine until a file has to be analysed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from jaxstatic_lint.findings import Finding, Position, Span, TransformSite
from jaxstatic_lint.findings.catalogue import RULES
from jaxstatic_lint.project.cache import Cache
from jaxstatic_lint.project.coverage import combined
from jaxstatic_lint.project.discovery import discover
from jaxstatic_lint.project.errors import UsageError
from jaxstatic_lint.project.results import Failure, FileResult, Result
from jaxstatic_lint.project.selection import UNREADABLE
from jaxstatic_lint.project.settings import SettingsFinder

StrPath = str | os.PathLike[str]
Progress = Callable[[int, int], None]


def check_paths(
    paths: StrPath | Iterable[StrPath],
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    exclude: Iterable[str] = (),
    cache_dir: StrPath | None = None,
    jobs: int | None = 1,
    progress: Progress | None = None,
) -> Result:
    """Check files and folders, each file under the settings of its own project.

    Nothing is cached without `cache_dir`. With `jobs` None, the number of processes suits the work.
    `progress` is called with the number of files done and the total. Raises `UsageError`.
    """
    settings = SettingsFinder(select=select, ignore=ignore, exclude=exclude)
    files, unlisted = discover([paths] if isinstance(paths, str | os.PathLike) else paths, settings)
    return check_files(files, settings, unlisted=unlisted, cache_dir=cache_dir, jobs=jobs, progress=progress)


def check_source(
    source: str | bytes,
    filename: StrPath = "stdin.py",
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
) -> Result:
    """Check `source` as if it were saved as `filename`, which decides its settings and imports."""
    path = os.path.abspath(filename)
    settings = SettingsFinder(select=select, ignore=ignore)
    return check_files([] if settings.excludes(path) else [path], settings, contents={path: source})


def check_files(
    files: Sequence[str],
    settings: SettingsFinder,
    *,
    contents: Mapping[str, bytes | str] | None = None,
    unlisted: Mapping[str, str] | None = None,
    cache_dir: StrPath | None = None,
    jobs: int | None = 1,
    progress: Progress | None = None,
    sites: list[TransformSite] | None = None,
) -> Result:
    """Check what `discover` found. `contents` stand in for files on disk.

    `sites` is filled with the transform sites that the analysis met in these files.
    """
    if jobs is not None and jobs < 1:
        raise UsageError(f"the number of jobs must be 1 or more, not {jobs}")
    cache = None if cache_dir is None else Cache(os.fspath(cache_dir), settings, contents or {})
    outcomes = {folder: _unlisted(folder, reason) for folder, reason in (unlisted or {}).items()}
    failures = []
    try:
        for done, (path, outcome) in enumerate(_outcomes(files, settings, contents or {}, cache, jobs), 1):
            if isinstance(outcome, Failure):
                failures.append(outcome)
            else:
                outcomes[path] = outcome._replace(dependencies={})
            if progress:
                progress(done, len(files))
    finally:
        if cache:
            cache.save()
    ordered = sorted(outcomes.items())
    if sites is not None:
        met = (site for _, result in ordered for site in result.sites)
        sites[:] = combined(site for site in met if site.span.filename in outcomes)
    return Result(
        findings=tuple(
            finding
            for path, result in ordered
            for finding in settings.for_file(path).reported(result.findings)
        ),
        files=tuple(files),
        failures=tuple(sorted(failures)),
        notes=tuple(dict.fromkeys(note for _, result in ordered for note in result.notes)),
        lines={span: line for _, result in ordered for span, line in result.lines.items()},
    )


def _outcomes(
    files: Sequence[str],
    settings: SettingsFinder,
    contents: Mapping[str, bytes | str],
    cache: Cache | None,
    jobs: int | None,
) -> Iterator[tuple[str, FileResult | Failure]]:
    stale = []
    for path in files:
        if cache and (result := cache.get(path)):
            yield path, result
        else:
            stale.append(path)
    if not stale:
        return

    from jaxstatic_lint.analysis.session import Session
    from jaxstatic_lint.project.parallel import run_each

    session = Session(settings)
    for path, content in contents.items():
        session.set_content(path, content)
    for path, outcome in run_each(session.check_every_rule, stale, jobs):
        if cache and isinstance(outcome, FileResult):
            cache.put(path, outcome)
        yield path, outcome


def _unlisted(folder: str, reason: str) -> FileResult:
    rule = RULES[UNREADABLE]
    span = Span(folder, Position(1, 1), Position(1, 1))
    message = f"cannot list this folder: {reason}"
    finding = Finding(rule.code, rule.name, rule.severity, message, "make it readable, or exclude it", span)
    return FileResult((finding,), {}, {})
