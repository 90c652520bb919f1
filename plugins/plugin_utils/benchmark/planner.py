"""Which Benchmarks and BenchmarkOperators a run follows. Every job is rendered here, before anything is written."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..engine.findings import Refusal, failure, join_names, suggest, warning
from ..engine.kube.objects import Obj, Ref, annotations_of
from ..engine.kube.selectors import check_selector
from ..engine.role import Plan, View
from . import links, sweep
from .kinds import BENCHMARK, OPERATOR, RERUN, TUNED
from .known_parsers import PARSERS
from .model import Benchmark
from .operators import BUILT_IN, Operator, read_operator
from .parsers import Parser, users_parser
from .search_space import Space, read_space

# A Job's name becomes a label's value.
MAX_JOB_NAME = 63
_HASH_ROOM = len("-cpeh-4294967295")


@dataclass(frozen=True)
class Settings:
    max_jobs: int
    job_timeout: int
    allowed_namespaces: tuple[str, ...] = ()
    # What this run's manifests hold.
    trusted: dict[Ref, Obj] = field(default_factory=dict)
    space: Space = field(default_factory=dict)

    def trusts(self, ref: Ref, obj: Obj) -> bool:
        """By the spec itself: whoever can edit the resource can also forge any mark on it."""
        return ref.namespace in self.allowed_namespaces or self.trusted.get(ref, {}).get("spec") == obj["spec"]


@dataclass
class Admitted(Plan):
    benchmarks: dict[Ref, Benchmark] = field(default_factory=dict)
    operators: dict[Ref, Operator] = field(default_factory=dict)
    refusals: dict[Ref, str] = field(default_factory=dict)
    # Left entirely alone, even in their status, which a run with other manifests may be keeping.
    ignored: set[Ref] = field(default_factory=set)


class _UntrustedError(Exception):
    pass


def admit(view: View, settings: Settings) -> Admitted:
    plan = Admitted(findings=view.pause_notices(), refusals=dict(view.invalid))
    # Operators first, because Benchmarks name them.
    for ref, obj in sorted(view.intent.items(), key=lambda item: (item[0].kind != OPERATOR, str(item[0]))):
        if ref in view.invalid:
            continue
        try:
            if ref.kind == OPERATOR:
                plan.operators[ref] = _operator(ref, obj, settings)
            elif ref not in view.paused:
                plan.benchmarks[ref] = _benchmark(ref, obj, view, plan, settings)
        except Refusal as refusal:
            plan.refusals[ref] = str(refusal)
            plan.untouched.add(ref)
            plan.findings.append(failure(str(ref), view.located(ref, str(refusal))))
        except _UntrustedError as reason:
            plan.ignored.add(ref)
            plan.findings.append(warning(str(ref), f"It is ignored: {reason}"))
    in_cluster = view.live[BENCHMARK] or view.live[OPERATOR]
    plan.all_refused = bool(plan.refusals) and not (in_cluster or view.intent.keys() - plan.refusals.keys())
    return plan


def operator_ref(spec: Obj) -> Ref:
    return Ref(OPERATOR, spec["benchmarkOperator"]["name"], spec["benchmarkOperator"].get("namespace") or "default")


def _untrusted(what: str, ref: Ref) -> _UntrustedError:
    return _UntrustedError(
        f"{what} with the runner's rights. Put it in benchmark_manifests, or add {ref.namespace} to "
        "benchmark_allowed_namespaces."
    )


def _operator(ref: Ref, obj: Obj, settings: Settings) -> Operator:
    operator = read_operator(ref, obj["spec"])
    # One that only names plain Jobs asks for no more than the built-in one gives.
    if not settings.trusts(ref, obj) and operator != Operator(namespace=operator.namespace):
        raise _untrusted("a BenchmarkOperator installs and creates things", ref)
    return operator


def _benchmark(ref: Ref, obj: Obj, view: View, plan: Admitted, settings: Settings) -> Benchmark:
    spec = obj["spec"]
    iteration = spec.get("iterationSpec", {})
    if not settings.trusts(ref, obj):
        raise _untrusted("a Benchmark starts jobs and can change nodes", ref)
    timeout, rerun = spec.get("timeout", settings.job_timeout), annotations_of(obj).get(RERUN, "")
    found = Benchmark(ref, spec, _operator_of(spec, view, plan), _parser(spec), timeout, rerun)
    if "links" in iteration:
        found.rails = links.rails_of(iteration["links"], view)
    rows = sweep.combinations(spec, links.ring(found.rails), settings.max_jobs)
    if found.selection:
        _check_tuning(found, view, settings)
    studies = sum(found.profile(sweep.Case(*row, "", 0)) == sweep.AUTO_TUNED for row in rows)
    trials = studies * found.trials
    sweep.refuse_past(trials, settings.max_jobs, f"spec.iterationSpec.nodeSelection.trials and {studies} studies")
    longest = MAX_JOB_NAME - _HASH_ROOM - (len(f"-t{found.trials - 1}") if studies else 0)
    if len(ref.name) > longest:
        raise Refusal(f"metadata.name is too long for its jobs' names. Use at most {longest} characters.")

    builds, found.last_build = sweep.tracked_builds(spec, view.live[BENCHMARK].get(ref, {}), view)
    # The oldest builds make room for new ones.
    room = settings.max_jobs // max(len(rows) * sweep.repetitions(spec), trials)
    found.builds = builds[-room:]
    found.cases = sweep.expand(spec, rows, [sweep.FIRST_BUILD, *builds][-room:])
    for case in found.cases:
        found.digest(case)
    if "serverSpec" in spec:
        for row in rows:
            found.server(sweep.Case(*row, "", 0), "")
    _refuse_equal_jobs(found, [sweep.Case(*row, "", 0) for row in rows])
    return found


def _refuse_equal_jobs(benchmark: Benchmark, cases: list[sweep.Case]) -> None:
    """Noise alone would make one of two equal jobs the best."""
    first_with: dict[str, sweep.Case] = {}
    for case in cases:
        other = first_with.setdefault(benchmark.fingerprint(case), case)
        if other is not case:
            names = [name for name, value in case.variables.items() if other.variables[name] != value]
            both = (sweep.identity({name: one.variables[name] for name in names}) for one in (other, case))
            raise Refusal(
                f"spec.iterationSpec gives the same job for {' and '.join(both)}, "
                f"so {join_names(names)} is unused there. "
                "Use it in the template spec.benchmarkSpec, as a variable's location is ignored, or take a value "
                "out. To run a job again, set spec.repetition."
            )


def _operator_of(spec: Obj, view: View, plan: Admitted) -> Operator:
    ref = operator_ref(spec)
    if ref in plan.operators or ref.name == BUILT_IN:
        return plan.operators.get(ref, Operator())
    if ref in plan.ignored:
        raise _UntrustedError(f"so is its {ref}.")
    if ref in plan.refusals:
        raise Refusal(f"spec.benchmarkOperator names {ref}, which is refused. Correct that first.")
    known = [_as_written(other) for other in view.intent if other.kind == OPERATOR] + [f"{{name: {BUILT_IN}}}"]
    raise Refusal(f"spec.benchmarkOperator names {ref}, which does not exist. {suggest(_as_written(ref), known)}")


def _as_written(operator: Ref) -> str:
    return f"{{name: {operator.name}, namespace: {operator.namespace}}}"


def _parser(spec: Obj) -> Parser | None:
    key = spec.get("parserKey")
    if key and "parser" in spec:
        raise Refusal("spec has both parserKey and parser. Keep one.")
    if key and key not in PARSERS:
        raise Refusal(f"spec.parserKey cannot be {key!r}. {suggest(key, PARSERS)}")
    return PARSERS[key] if key else users_parser(spec["parser"]) if "parser" in spec else None


def _check_tuning(benchmark: Benchmark, view: View, settings: Settings) -> None:
    selection, where = benchmark.selection, "spec.iterationSpec.nodeSelection"
    check_selector(selection.get("selector", {}), f"{where}.selector")
    profiles = [value for value in selection["values"] if value not in sweep.UNTUNED]
    for value in profiles:
        if sweep.label_value(value) != value.replace("_", "-").replace(".", "-"):
            raise Refusal(f"{where}.values has {value!r}, which cannot be a label's value. Name a Tuned profile.")
    if profiles and not view.serves(TUNED):
        raise Refusal(f"{where}.values names profiles that nothing would apply. {TUNED.how_to_install}")
    if sweep.AUTO_TUNED in profiles:
        own = selection.get("searchSpace")
        benchmark.space = read_space(own, f"{where}.searchSpace") if own else settings.space
        if not benchmark.space:
            fix = f"Add a parameter to {where}.searchSpace." if own else "Set benchmark_search_space."
            raise Refusal(f"{where}.values has auto-tuned, but the search space is empty. {fix}")
        if benchmark.parser is None:
            raise Refusal(f"{where}.values has auto-tuned, but no figure to tune for. Set spec.parserKey.")
