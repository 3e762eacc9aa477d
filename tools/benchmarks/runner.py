"""The command line, and its tables."""

import argparse
import json
import os
import platform
import sys
import tempfile
import time
from dataclasses import asdict
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hier_sgg.annotations.images import SUFFIXES
from hier_sgg.files import atomic_write, cache_dir

from . import measure
from .inputs import Bench
from .measure import Job, JobFailed, alone

# Each section's module. Those that import torch come last, or it would count in the others' memory.
SECTIONS = {
    "startup": "commands",
    "data": "data",
    "evaluate": "evaluation",
    "hierarchy": "commands",
    "pictures": "commands",
    "search": "searching",
    "words": "graph_steps",
    "tracks": "graph_steps",
    "predict": "prediction",
    "rate": "large_jobs",
    "large": "large_jobs",
    "models": "models",
    "training": "models",
    "context": "models",
    "stages": "stages",
}
ON_REQUEST = ("context", "stages")
COLUMNS = ("Job", "Size", "Time, ms", "CPU time, ms", "Peak MiB", "GFLOPs", "Also")


def main() -> int:
    """Returns 1 if a job failed. The others still run."""
    args, start, results = _parse_arguments(), time.perf_counter(), {}
    chosen = args.sections or SECTIONS.keys() - ON_REQUEST
    if args.smoke:
        measure.enough_seconds = 0
    machine = {
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "load": round(os.getloadavg()[0], 1),
        "python": platform.python_version(),
        "torch": version("torch"),
    }
    print(", ".join(f"{name} {value}" for name, value in machine.items()))
    with tempfile.TemporaryDirectory() as folder:
        networks = cache_dir("networks").absolute()  # Preparing them again would take a minute.
        os.environ["HIER_SGG_CACHE"] = os.path.join(folder, "cache")
        for made in networks, cache_dir("networks").parent:
            made.mkdir(parents=True, exist_ok=True)
        cache_dir("networks").symlink_to(networks)
        bench = Bench(
            Path(folder),
            smoke=args.smoke,
            scale=args.scale,
            real_photos=args.photos,
            annotations=args.annotations,
            weights=args.weights,
            config_file=args.config_file,
            settings=args.set,
        )
        for section in (name for name in SECTIONS if name in chosen):
            jobs = getattr(import_module(f"benchmarks.{SECTIONS[section]}"), section)(bench)
            results[section] = [_run(section, job) for job in jobs]
            print(f"\n### {section}\n\n{table(results[section])}", flush=True)
            if args.json:
                with atomic_write(args.json) as temporary:
                    temporary.write_text(json.dumps({"machine": machine, "sections": results}))
    print(f"\nIn all, {time.perf_counter() - start:.0f} s.")
    return int(any("error" in row for rows in results.values() for row in rows))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Time each interface, and print Markdown tables.")
    add = parser.add_argument
    everything = f"{', '.join(SECTIONS)} (default: all but {' and '.join(ON_REQUEST)})"
    add("sections", nargs="*", metavar="SECTION", help=everything)
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    add("--smoke", action="store_true", help="one tiny size, to see that the jobs run")
    add("--scale", type=int, default=1, metavar="N", help="N times the images")
    add("--photos", type=_photos_in, default=[], metavar="DIR", help="real photos to use")
    add("--annotations", nargs="+", default=[], metavar="PATH", help="for pictures and context")
    add("--weights", metavar="W", help="the model for predict (by default, `default`)")
    add("--config-file", metavar="FILE", help="the config for models, training and stages")
    add("--set", nargs="+", default=[], metavar="KEY VALUE", help="settings for those, and context")
    args = parser.parse_args()
    if unknown := [name for name in args.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    if args.scale < 1:
        parser.error("--scale must be 1 or more")
    return args


def _photos_in(folder: str) -> list[Path]:
    photos = sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in SUFFIXES)
    if not photos:
        raise argparse.ArgumentTypeError(f"there are no photos in {folder}")
    return photos


def _run(section: str, job: Job) -> dict[str, Any]:
    print(f"{section}: {job.name}", file=sys.stderr)
    row = {"job": job.name, "unit": job.unit}
    try:
        return row | {"costs": [{"size": n} | asdict(alone(job.measure, n)) for n in job.sizes]}
    except JobFailed as error:
        print(error, file=sys.stderr)
        return row | {"error": str(error).splitlines()[-1]}


def table(rows: list[dict[str, Any]]) -> str:
    """Markdown, without the columns that no row fills."""
    cells = [_cells(row) for row in rows]
    columns = [column for column in COLUMNS if any(row.get(column) for row in cells)]
    body = [[row.get(column, "").replace("|", r"\|") for column in columns] for row in cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in [columns, ["---"] * len(columns), *body])


def _cells(row: dict[str, Any]) -> dict[str, str]:
    if "error" in row:
        return {"Job": row["job"], "Also": f"**failed:** {row['error']}"}
    costs = row["costs"]

    def growth(key: str, factor: float = 1) -> str:
        if costs[0][key] is None:
            return ""
        values = [factor * cost[key] for cost in costs]
        ratio = f" ({values[1] / values[0]:.1f}×)" if len(values) == 2 and values[0] else ""
        return _series(values) + ratio

    facts = {name: [cost["facts"][name] for cost in costs] for name in costs[0]["facts"]}
    sizes = " → ".join(f"{cost['size']:,}" for cost in costs)
    return {
        "Job": row["job"],
        "Size": f"{sizes} {row['unit']}" if row["unit"] else "",
        "Time, ms": growth("seconds", 1000),
        "CPU time, ms": _series([1000 * cost["cpu_seconds"] for cost in costs]),
        "Peak MiB": growth("peak_mib"),
        "GFLOPs": growth("gflops"),
        "Also": "; ".join(f"{name}: {_series(values)}" for name, values in facts.items()),
    }


def _series(values: list[float]) -> str:
    return " → ".join(f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values)
