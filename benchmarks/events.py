"""Verdicts on simulated records with every kind of defect, against the truth behind them.

python benchmarks/events.py [classes | verdicts]

The first takes minutes. The second solves every load too, and takes over half an hour.
"""

import sys
from collections import Counter
from multiprocessing import Pool
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from judged_events import classed, judged

UNITS, EVENTS = 24, 2016
JOBS = {"classes": (classed, 200_000), "verdicts": (judged, 100_000)}
KINDS = ("load", "through-fault", "inrush", "internal-fault", "unknown", "refused")


def on_one_unit(judge, unit, seeds):
    results = [judge(seed, unit) for seed in seeds]
    print(f"Unit {unit} is done.", file=sys.stderr)
    return results


def share(some, of):
    return f"{len(some)} of {len(of)} ({len(some) / max(len(of), 1):.1%})"


def report(results):
    counts = Counter((each.true_kind, each.kind) for each in results)
    print("| True kind |", " | ".join(KINDS), "|")
    for kind in KINDS[:4]:
        print(f"| {kind} |", " | ".join(str(counts[kind, told]) for told in KINDS), "|")
    print("Right classes:", share([r for r in results if r.kind == r.true_kind], results))

    inside = [r for r in results if r.true_kind == "internal-fault"]
    failing = [r for r in results if r.true_verdict == "fail" and r not in inside]
    sound = [r for r in results if r.true_kind == "through-fault" and r.true_verdict == "pass"]
    whole = [r for r in sound if not {*r.defects} - {"CT tail", "spike", "two CTs", "amplitudes"}]
    print("Internal faults that pass:", share([r for r in inside if r.verdict == "pass"], inside))
    print("Failing loads that pass:", share([r for r in failing if r.verdict == "pass"], failing))
    for name, some in (("Sound through-faults", sound), ("  with all of the fault shown", whole)):
        print(f"{name}, denied a pass:", share([r for r in some if r.verdict != "pass"], some))
    for each in results:
        is_denied = each in sound and each.verdict != "pass"
        if is_denied or (each.verdict == "pass" and each.true_verdict == "fail"):
            print(each, file=sys.stderr)


if __name__ == "__main__":
    judge, first = JOBS[(sys.argv[1:] or ["classes"])[0]]
    jobs = [(judge, unit, range(first + unit, first + EVENTS, UNITS)) for unit in range(UNITS)]
    with Pool(maxtasksperchild=1) as pool:
        report([each for some in pool.starmap(on_one_unit, jobs, 1) for each in some])
