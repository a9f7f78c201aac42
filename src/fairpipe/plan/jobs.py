"""The jobs planned so far, with their specs on disk."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from fairpipe.plan.fingerprint import fingerprint
from fairpipe.specs import Context, Spec, read_spec
from fairpipe.storage import write_text

T = TypeVar("T", bound=Spec)


class Jobs:
    def __init__(self, results: Path) -> None:
        self.results = results
        self._by_file: dict[str, Spec] = {}

    def __contains__(self, file: str) -> bool:
        return file in self._by_file

    def add(
        self, kind: type[T], context: Context, /, *, imports: Iterable[str] = (), **identity: Any
    ) -> T:
        """Plan a job. `imports` lists the modules that its stage imports by name."""
        code = fingerprint(f"fairpipe.stages.{kind.stage}", *imports)
        spec = kind(**{"code": code, **identity}, context=context)
        if spec.file not in self._by_file:
            self._by_file[spec.file] = spec
            path, text = self.results / spec.file, spec.text()
            if not path.exists() or path.read_text(encoding="utf-8") != text:
                write_text(path, text)
        return spec

    def spec(self, file: str) -> Spec:
        """From disk if need be: a job on a cluster node plans nothing, and so ignores edits."""
        if file not in self._by_file:
            self._by_file[file] = read_spec(self.results / file)
        return self._by_file[file]

    def behind(self, products: Iterable[str]) -> list[Spec]:
        """The jobs that make these files, each after all the jobs that it needs."""
        ordered: dict[str, Spec] = {}

        def visit(product: str) -> None:
            if product not in ordered:
                job = self.spec(f"{Path(product).parent.as_posix()}/spec.json")
                for need in job.context.needs:
                    visit(need)
                ordered[product] = job

        for product in products:
            visit(product)
        return list(ordered.values())
