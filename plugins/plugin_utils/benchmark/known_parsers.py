"""The parser for each value of parserKey. Figures keep the names that the CPE operator gives them."""

from __future__ import annotations

from .parsers import NUMBER as N
from .parsers import Parser, Row

_GAP = r"[ \t]+"
_PREFIXES = {"": 1e-6, "K": 1e-3, "M": 1.0, "G": 1e3, "T": 1e6}
_BINARY_PREFIXES = {"": 2.0**-20, "K": 2.0**-10, "M": 1.0, "G": 2.0**10, "T": 2.0**20}
_SPREAD = r"min={0}, max={0},(?: per=[^,]*,)? avg={0}, stdev={0}".format(r" *([\d.]+[kMG]?)")
_CODAIT = ("NoWatson_NLP_Benchmark", "SerialNoWatson_NLP_Benchmark", "CodaitNlp_SerialPostProcessing_Microbenchmark")
_FMWORK = ("s/iter", "seqs/s", "tokens/s", "ms/token")
_IPERF = r"^\[ *(?:\d+|SUM)\]\S* +\S+ +sec +"
_IPERF_END = r".*\b(?P<side>sender|receiver)[ \t]*$"
_PERFTEST = r"#bytes +#iterations +BW peak\[(?P<unit>Gb|MB|MiB)/sec\].*\n(?P<body>(?:[ \t]*\d.*\n?)+)"
# perftest's MB has always been 2^20 bytes. Newer versions call it MiB.
_TO_GBITS = {"Gb": 1.0, "MB": 2**23 / 1e9, "MiB": 2**23 / 1e9}


def _columns(count: int) -> str:
    return _GAP.join([N] * count)


def _after(label: str, name: str) -> Row:
    return Row(rf"{label}[ \t]*{N}", (name,))


def _spread(name: str) -> tuple[str, ...]:
    return tuple(f"{name}_{statistic}" for statistic in ("min", "max", "avg", "stdev"))


# Of nccl-tests: time, two bandwidths, and the count of wrong values.
_TIMINGS = rf"{_columns(3)} +\S+"

PARSERS = {
    "default": Parser(("SimpleValue",), checks={"SimpleValue": "(?!)"}),
    "codait": Parser(
        _CODAIT[2:],
        tuple(Row(rf"^{N},", (name,), section=rf"\b{name}\b.*\n.*\n(?P<body>(?:.*,.*\n?)+)") for name in _CODAIT),
        reduce="mean",
    ),
    "coremark": Parser(
        ("iterations_per_sec",),
        (
            _after("Total ticks *:", "total_ticks"),
            _after(r"Total time \(secs\) *:", "total_sec"),
            _after("Iterations/Sec *:", "iterations_per_sec"),
        ),
        reduce="mean",
    ),
    "fio": Parser(
        ("iops_avg",),
        (
            Row(rf"^ *iops *: {_SPREAD}", _spread("iops"), notation="suffixed"),
            Row(
                rf"^ *bw \( *(?P<unit>[KMG]?)i?B/s\): {_SPREAD}",
                _spread("bw_kib_per_sec"),
                units={prefix: factor * 1024 for prefix, factor in _BINARY_PREFIXES.items()},
                notation="suffixed",
            ),
            Row(
                rf"^ *(?P<which>[sc]?lat) \((?P<unit>[num])sec\): {_SPREAD}",
                _spread("{which}_usec"),
                units={"n": 1e-3, "u": 1.0, "m": 1e3},
                notation="suffixed",
            ),
        ),
    ),
    "fmtrain": Parser(
        ("trainloss",),
        (
            Row(
                rf"^(?P<name>trainloss|speed) = {N}",
                ("{name}",),
                ("step",),
                r"^step = (?P<step>\d+)\n(?P<body>(?:(?!step = ).*\n?)+)",
            ),
            _after("^total_hours =", "total_hours"),
        ),
    ),
    "fmwork": Parser(
        ("p95 s/iter", "p90 s/iter", "p99 s/iter", "avg s/iter"),
        (
            _after("Tokens per iteration:", "Tokens per iteration"),
            *(
                Row(
                    rf"^{statistic.upper()}{_GAP}{N}(?:{_GAP}{_columns(3)})?",
                    tuple(f"{statistic} {column}" for column in _FMWORK),
                    section=rf"{_GAP.join(_FMWORK)}(?P<body>(?s:.+))",
                )
                for statistic in ("min", "max", "avg", "med", "p90", "p95", "p99", "std")
            ),
        ),
    ),
    "gloo": Parser(
        ("bandwidth_GBps",),
        (
            Row(
                rf"^ *(?P<size_B>\d+) +(?P<elements>\d+) +{_columns(6)}",
                ("min_us", "p50_us", "p99_us", "max_us", "bandwidth_GBps", "iterations"),
                ("size_B", "elements"),
                r"size \(B\) +elements .*bandwidth \(GB/s\)(?P<body>(?s:.+))",
            ),
        ),
        reduce="max",
    ),
    "gromacs": Parser(
        ("performance_ns/day",),
        (
            Row(rf"^ *Time: +{_columns(3)}", ("time_Core t (s)", "time_Wall t (s)", "time_%")),
            Row(rf"^Performance: +{_columns(2)}", ("performance_ns/day", "performance_hour/ns")),
        ),
        prefix="performance_",
    ),
    "iperf3": Parser(
        ("receiver_avg_Mbits_ps",),
        (
            Row(
                rf"{_IPERF}\S+ \S+ +{N} (?P<unit>[KMGT]?)bits/sec{_IPERF_END}",
                ("{side}_avg_Mbits_ps",),
                units=_PREFIXES,
            ),
            Row(rf"{_IPERF}{N} (?P<unit>[KMGT]?)Bytes{_IPERF_END}", ("{side}_total_MBytes",), units=_BINARY_PREFIXES),
        ),
        {
            "receiver_avg_Mbits_ps": ("end.sum_received.bits_per_second", 1e-6),
            "sender_avg_Mbits_ps": ("end.sum_sent.bits_per_second", 1e-6),
        },
    ),
    "linpack": Parser(
        (r"\w*flops",),
        (Row(rf"^T/V .* Time +(?P<rate>\w*flops).*\n-+\n\S+(?: +\d+){{4}} +{_columns(2)}", ("Time", "{rate}")),),
        reduce="first",
        invalid=r"^\|\|Ax-b.*FAILED",
    ),
    "megatron": Parser(
        ("tokens-per-second-per-gpu",),
        (
            Row(
                rf"\| *(?P<name>[^|:]+): *{N} *(?=\||$)",
                ("{name}",),
                ("rank", "iteration"),
                r"(?:\[Rank (?P<rank>\d+)\]: *)?iteration +(?P<iteration>\d+)/(?P<body>.*tokens-per-second-per-gpu.*)",
            ),
        ),
        reduce="mean",
    ),
    "mlperf": Parser(
        ("Samples per second",),
        (
            Row(
                rf"^ *(?P<name>\w[^:\n]*?) *: *{N} *$",
                ("{name}",),
                section=r"(?:MLPerf Results Summary|Additional Stats)\n=+\n(?P<body>(?:(?!====).*\n?)+)",
            ),
        ),
    ),
    "nccl-tests": Parser(
        ("avg_bus_bandwidth_GBps",),
        (
            _after("^# Avg bus bandwidth *:", "avg_bus_bandwidth_GBps"),
            Row(
                rf"^ *(?P<size_B>\d+) +\d+ +[a-z]\w+(?: +[a-z]+)?(?: +-?\d+)? +{_TIMINGS} +{_TIMINGS}",
                tuple(f"{way}{name}" for way in ("", "in_place_") for name in ("time_us", "algbw_GBps", "busbw_GBps")),
                ("size_B",),
            ),
        ),
        invalid=r"^# Out of bounds values *: *[1-9].*",
    ),
    "osu": Parser(
        (r".+\(.+\)",),
        (
            Row(
                rf"^(?P<Size>\d+){_GAP}{N}",
                ("{first}{second}{measure}",),
                ("Size",),
                r"^# Size\s+(?P<first>\w+) ?(?P<second>\w*) ?(?P<measure>\(.+?\)).*\n(?P<body>(?:[^#\n].*\n?)+)",
            ),
        ),
        where={"Size": "1048576"},
    ),
    "perftest": Parser(
        ("bw_average_Gbps",),
        (
            Row(
                rf"^ *(?P<bytes>\d+) +\d+ +{_columns(2)}",
                ("bw_peak_Gbps", "bw_average_Gbps"),
                ("bytes",),
                _PERFTEST,
                _TO_GBITS,
            ),
            Row(rf"^ *(?P<bytes>\d+)(?:{_GAP}\S+){{3}}{_GAP}{N}", ("message_rate_Mpps",), ("bytes",), _PERFTEST),
        ),
        reduce="max",
    ),
    "stress": Parser(
        (r".+ \(real time\) bogo ops/s",),
        (
            Row(
                rf"^stress-ng: \w+: +\[\d+\] (?P<stressor>[\w-]+) +{_columns(6)}",
                tuple(
                    f"{{stressor}} {column}"
                    for column in (
                        *("bogo ops", "real time (secs)", "usr time (secs)", "sys time (secs)"),
                        *("(real time) bogo ops/s", "(usr/sys time) bogo ops/s"),
                    )
                ),
            ),
        ),
    ),
    "sysbench": Parser(
        ("transfered_mib_per_sec", "cpu_eps", "file_mib_per_sec", "transactions_per_sec"),
        (
            _after("events per second:", "cpu_eps"),
            _after("reads/s:", "read_ops"),
            _after("writes/s:", "write_ops"),
            _after("fsyncs/s:", "fsync_ops"),
            _after("read, MiB/s:", "read_throughput"),
            _after("written, MiB/s:", "written_throughput"),
            _after(r"Total operations: \d+ \(", "total_operations_per_sec"),
            _after(r"MiB transferred \(", "transfered_mib_per_sec"),
            _after(r"transactions: +\d+ +\(", "transactions_per_sec"),
        ),
        sums={"file_mib_per_sec": ("read_throughput", "written_throughput")},
    ),
    "time": Parser(
        ("milliseconds",),
        tuple(
            Row(rf"^{word}{_GAP}((?:\d+h ?)?(?:\d+m ?)?\d+[.,]\d+s?)$", (name,), notation="clock")
            for word, name in (("real", "milliseconds"), ("user", "user_milliseconds"), ("sys", "sys_milliseconds"))
        ),
        reduce="first",
    ),
    "tpcc": Parser(
        ("tpmC",),
        (
            Row(
                rf"^_elapsed_+tpmC_+efc_.*\n *\S+ +{N} +{N}% +{_columns(6)}",
                ("tpmC", "efc", "avg(ms)", "p50(ms)", "p90(ms)", "p95(ms)", "p99(ms)", "pMax(ms)"),
            ),
        ),
        checks={"audit": "Audit check.*FAIL"},
    ),
}
