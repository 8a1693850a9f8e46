"""Measure tabsra beside its peers, and write the tables of the docs."""

import argparse
import logging
from pathlib import Path

import joblib

from benchmarks import machine, measure, pages
from benchmarks.bench import Bench, log
from benchmarks.findings import Findings, targets_table
from benchmarks.sections import QUICK, SECTIONS

ROOT = Path(__file__).resolve().parents[1]
RECORD = ROOT / "benchmarks" / "results.json"


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"no section is named {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    if options.threads < 1:
        parser.error(f"--threads must be at least 1, not {options.threads}")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        _run(options)
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing; docs/benchmarks.md lists the files for --data")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    add("--quick", action="store_true", help=f"only print; by default {', '.join(QUICK)}")
    add("--threads", type=int, default=joblib.cpu_count(), help="for every model (default: all)")
    add("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the data's folder")
    return parser


def _run(options: argparse.Namespace) -> None:
    bench = Bench(options.data, ROOT / ".cache" / "benchmarks", ROOT / "docs", options.quick)
    # The data's folder is left out: it changes no figure, and is particular to one machine.
    command = " ".join(["python -m benchmarks", *options.sections, f"--threads {options.threads}"])
    conditions = {"Command": f"`{command}`", **machine.describe()}
    for name in options.sections or (QUICK if bench.quick else SECTIONS):
        findings = _measure(name, bench, options.threads)
        if not bench.quick:
            pages.publish(name, findings, conditions, bench.docs, RECORD)
            pages.summarise(SECTIONS, bench.docs, RECORD)


def _measure(name: str, bench: Bench, threads: int) -> Findings:
    with machine.limited_to(threads):
        findings, seconds = measure.timed(lambda: SECTIONS[name](bench))
    verdicts = [targets_table(findings.targets)] if findings.targets else []
    heading = f"## {name} ({seconds:.0f} s)"
    print(heading, *findings.tables.values(), *verdicts, sep="\n\n", end="\n\n", flush=True)
    return findings


if __name__ == "__main__":
    main()
