"""What the benchmark role advises works when it is followed. The logs are made up."""

from dataclasses import replace

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark import kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.known_parsers import PARSERS
from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.parsers import NoFigureError, parse_log
from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.planner import Settings, admit
from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.search_space import DEFAULT_SPACE
from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.steps.files import load_space
from tests.support.benchmarks import TEMPLATE, benchmark, operator, rate, view_of
from tests.support.following import attempt, follow, rows

MPI = operator("mpi", "kubeflow.org/v2beta1", "MPIJob", "team")
CHART = {"entity": "tool", "repoName": "tools", "url": "https://charts.invalid"}
FILES = {"host": "https://files.invalid", "paths": ["/all.yml"]}
FIGURE = {"name": "rate", "regex": r"rate (\d+)"}
SERVER = "spec: {containers: [{name: main, image: tool}]}"
LINK = "to: {{ .attachment }}\nfrom: {{ .client }}"
HOSTS = [{"hostName": name} for name in "ab"]
LEDGER = kinds.LEDGER.new("train", spec={"cidr": [{"interfaceIndex": 0, "vlanCIDR": "10.0.0.0/16", "hosts": HOSTS}]})
FLEET = {
    kinds.LEDGER: {kinds.LEDGER.ref(LEDGER): LEDGER},
    kinds.NODE: {kinds.NODE.ref(node): node for node in map(kinds.NODE.new, "ab")},
}


@attempt
def run(*manifests, live=None, missing=(), **settings):
    view = replace(view_of(*manifests, live=live), missing=missing)
    assert view.invalid == {}
    usual = {"max_jobs": 500, "job_timeout": 60, "trusted": view.intent, "space": DEFAULT_SPACE}
    return admit(view, Settings(**usual | settings))


def job(*arguments, **fields):
    return run(benchmark(*arguments, **fields))


def template(text, sizes=("1", "2"), **fields):
    return job(sizes=sizes, benchmarkSpec=TEMPLATE + text, **fields)


def variable(name, *values):
    return job(sweep={"iterations": [{"name": name, "values": list(values or "1")}]})


def figures(*listed):
    return job(parserKey=None, parser={"figures": list(listed)})


def tuning(*values, location=".template.spec.nodeSelector", spec=None, settings=None, **selection):
    sweep = {"nodeSelection": {"location": location, "values": list(values), **selection}}
    return run(benchmark(sweep=sweep, **spec or {}), **settings or {})


def space(**files):
    return tuning("auto-tuned", searchSpace={name.replace("_", "."): text for name, text in files.items()})


def links(network="train", live=FLEET):
    return run(benchmark(sweep={"links": {"network": network}}, benchmarkSpec=TEMPLATE + LINK), live=live)


def installing(**spec):
    return run(MPI | {"spec": MPI["spec"] | spec})


def helm(**fields):
    return installing(deploySpec={"helm": CHART | fields})


def using(reference, used=MPI):
    return run(benchmark(benchmarkOperator=reference), used)


@rows(
    (
        "Put it in benchmark_manifests, or add default to benchmark_allowed_namespaces",
        *(run(benchmark(), trusted={}), job(), run(benchmark(), trusted={}, allowed_namespaces=("default",))),
    ),
    ("Use at most 47 characters", job("a" * 48), job("a" * 47)),
    (
        "Use it in the template spec.benchmarkSpec, as a variable's location is ignored, or take a value out",
        *(job(benchmarkSpec="a: b"), job(benchmarkSpec="a: {{ .size }}")),
        job(benchmarkSpec="a: b", sizes="1", repetition=2),
    ),
    (
        "Did you mean {name: mpi, namespace: team}?",
        *(using({"name": "mpi"}), using({"name": "mpi", "namespace": "team"})),
    ),
    ("Use one of: {name: none}", job(benchmarkOperator={"name": "non"}), job(benchmarkOperator={"name": "none"})),
    (
        "Correct that first",
        using({"name": "mpi", "namespace": "team"}, MPI | {"spec": MPI["spec"] | {"adaptor": "mp"}}),
        using({"name": "mpi", "namespace": "team"}),
    ),
    ("parser. Keep one", job(parser={"figures": [FIGURE]}), job(), figures(FIGURE)),
    ("Did you mean sysbench?", job(parserKey="sysbenc"), job(parserKey="sysbench")),
    ("Give one of them", figures({"name": "rate"}), figures(FIGURE), figures({"name": "rate", "jmespath": "a.b"})),
    ("Correct it", figures(FIGURE | {"regex": r"rate (\d+"}), figures(FIGURE)),
    ("Write others as (?:...)", *(figures(FIGURE | {"regex": rf"({mark}a|b) (\d+)"}) for mark in ("", "?:"))),
    ("Add the key figure", figures(), figures(FIGURE)),
    (
        "Ask for fewer, split the Benchmark, or raise that limit",
        *(run(benchmark(), max_jobs=1), run(benchmark(sizes="1"), max_jobs=1)),
        *(run(benchmark("a", "1"), benchmark("b", "2"), max_jobs=1), run(benchmark(), max_jobs=2)),
    ),
    # The first two have the same FNV-1a hash.
    ("Change one of the values", *(job(sizes=["57e249d780", other]) for other in ("b3344fcd3a", "b3344fcd3b"))),
    ("which starts with a letter and does not end in _", variable("_n"), variable("n_1")),
    ("is taken. Choose another", variable("build"), variable("my_build")),
    ("Give each once, and repeat with spec.repetition", job(sizes="11"), job(sizes="1", repetition=2)),
    ("Give it spec, and metadata", template("", serverSpec="containers: []"), template("", serverSpec=SERVER)),
    ("Write the fields of the spec there", job(benchmarkSpec="- {{ .size }}"), job(benchmarkSpec="a: {{ .size }}")),
    ("Run the multinic role first, and check the name", links("trian"), links()),
    ("Name a Tuned profile", tuning("low latency!"), tuning("latency")),
    ("Install OpenShift's Node Tuning", tuning("latency", settings={"missing": (kinds.TUNED,)}), tuning("latency")),
    ("Set benchmark_search_space", tuning("auto-tuned", settings={"space": {}}), tuning("auto-tuned")),
    ("Add a parameter to spec.iterationSpec", space(sysctl_int="# a=1,2"), space(sysctl_int="a=1,2")),
    ("Set spec.parserKey", tuning("auto-tuned", spec={"parserKey": None}), tuning("auto-tuned")),
    ("Did you mean sysctl?", space(sysclt_int="a=1,2"), space(sysctl_int="a=1,2")),
    (
        "Use one of: float, int, set",
        space(sysctl_txt1="a=1,2"),
        *(space(**{f"vm_{form}": "a=1,2"}) for form in ("float", "int", "set")),
    ),
    ("name=min,max,step, with min below max", *(space(sysctl_int=text) for text in ("a=2,1", "a=1,2", "a=0,4,2"))),
    ("a second time. Keep one", space(sysctl_int="a=1,2\na=1,3"), space(sysctl_int="a=1,2")),
    ("such as .template.spec.nodeSelector", tuning("latency", location="template"), tuning("latency")),
    ("Correct the path", tuning("latency", location=".template.spec.restartPolicy"), tuning("latency")),
)
def test_advice_on_a_benchmark(row):
    follow(*row)


@rows(
    ("Close it", template("a: {{ .size"), template("a: {{ .size }}")),
    ("has no end. Add one", template("{{ if .size }}"), template("{{ if .size }}{{ end }}")),
    ("Remove it", template("{{ end }}"), template("")),
    ("Simplify them", *(template("{{ if .size }}" * depth + "{{ end }}" * depth) for depth in (21, 20))),
    ("Simplify it", *(template("#{{ range .size }}" + "a" * size + "{{ end }}", ["1;2"]) for size in (600_000, 6))),
    ("parenthesis is not closed. Close it", template("a: {{ (len .size }}"), template("a: {{ (len .size) }}")),
    ("Give it 2", template("a: {{ eq .size }}"), template('a: {{ eq .size "1" }}')),
    ("its arguments. Supported are", template("a: {{ .size .size }}"), template("a: {{ .size }}{{ .size }}")),
    ("the pipe | is not supported. Supported are", template("a: {{ .size | len }}"), template("a: {{ len .size }}")),
    (
        "Write $.size",
        *(template(f"a: {{{{ range .size }}}}x{{{{ {name} }}}}{{{{ end }}}}", ["1;2"]) for name in (".size", "$.size")),
    ),
    ("Items count from 0", template("a: {{ index .size 2 }}", ["1;2"]), template("a: {{ index .size 1 }}", ["1;2"])),
    ("quote numbers", template("a: {{ eq .size 1 }}"), template('a: {{ eq .size "1" }}')),
    ("Separate a value's items with ';'", *(template("a: {{ index .size 1 }}", [text]) for text in ("1,2", "1;2"))),
    ("Name one", template("a: {{ . }}"), template("a: {{ .size }}")),
    (
        "Add it to iterationSpec",
        template("a: {{ .image }}"),
        template("a: {{ .image }}", sweep={"iterations": [{"name": "image", "values": ["tool"]}]}),
    ),
    (
        "once there is a spec.serverSpec",
        template("a: {{ .serverIP }}"),
        template("a: {{ .serverIP }}", serverSpec=SERVER),
    ),
    ("It comes with spec.iterationSpec.links", template(LINK), links()),
    ("keeps that name for a label. Use another", template("a: {{ .repno }}"), template("a: {{ .size }}")),
)
def test_advice_on_a_template(row):
    follow(*row)


@rows(
    ("Did you mean mpi?", installing(adaptor="mp"), installing(adaptor="mpi")),
    ("Write it like batch/v1", installing(apiVersion="batch"), installing(apiVersion="batch/v1")),
    ("as a namespace's name", *(installing(deploySpec={"namespace": name}) for name in ("My Team", "my-team"))),
    (
        "both helm and yaml. Keep one",
        *(installing(deploySpec={"helm": CHART, "yaml": FILES}), helm(), installing(deploySpec={"yaml": FILES})),
    ),
    ("as an http or https URL", installing(crd=FILES | {"host": "files.invalid"}), installing(crd=FILES)),
    ("with letters, digits and -_.+ only", helm(version="^1.2"), helm(version="1.2")),
    ("and a letter or digit first", helm(entity="-tool"), helm(entity="tool")),
    (
        "as a URL without a password",
        helm(url="https://me:secret@charts.invalid"),
        helm(user="me", password="secret"),
    ),
    ("Write the chart's values there", helm(valuesYaml="values.yaml"), helm(valuesYaml="replicas: 1")),
)
def test_advice_on_an_operator(row):
    follow(*row)


def test_advice_on_the_search_spaces_file(tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/sysctl.int").write_text("a=1,2")
    (tmp_path / "map.yml").write_text("kind: ConfigMap\ndata: {sysctl.int: 'a=1,2'}")
    ways = (attempt(load_space)(str(tmp_path / name)) for name in ("files/sysctl.int", "map.yml", "files"))
    follow("must hold one ConfigMap with data. Or name a directory", *ways)


def test_a_log_gives_its_figure_once_other_output_is_kept_out():
    with pytest.raises(NoFigureError, match="Keep other output out of the tool's lines"):
        parse_log(PARSERS["sysbench"], rate(1) + rate(2).replace("per ", "per warning\n"))
    assert parse_log(PARSERS["sysbench"], rate(1) + "warning\n" + rate(2)).value == 2
