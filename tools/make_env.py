"""Build the conda environment for ./run, on a machine that has nothing but Python.

Usage: python3 tools/make_env.py FOLDER STAMP ENVIRONMENT_FILE...

The first environment file that can be solved on this machine is built. The script makes a small
virtual environment that holds py-rattler, conda's installer library, and then calls itself there.
Every step can be repeated after an interruption.
"""

from __future__ import annotations

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
import textwrap
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UNSOLVABLE = 3  # The exit status of `--packages`, as opposed to a failure that may pass.
PIP_INSTALL = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
WARM_UP = "import hier_sgg.training, rich.progress, timm, transformers.models.detr.modeling_detr"


def pip_install_into(prefix: Path, *arguments: str) -> None:
    """Without dependencies, so that pip never replaces one of conda's packages."""
    options = ["--no-deps", "--root-user-action=ignore"]
    subprocess.run([prefix / "bin/python", *PIP_INSTALL, *options, *arguments], check=True)


async def install_packages(spec: Path, prefix: Path) -> int:
    """Solve the environment file and put its packages into `prefix`. Returns an exit status."""
    import rattler
    import yaml
    from rattler.exceptions import SolverError

    environment = yaml.safe_load(spec.read_text())
    entries = environment["dependencies"]
    try:
        records = await rattler.solve(
            environment["channels"],
            [rattler.MatchSpec(entry, strict=False) for entry in entries if isinstance(entry, str)],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    except SolverError as error:
        print(textwrap.shorten(str(error), 600), file=sys.stderr, flush=True)
        return UNSOLVABLE
    # Linking again from the package cache takes seconds, and leaves no half-linked package.
    shutil.rmtree(prefix, ignore_errors=True)
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())
    if wheels := [name for entry in entries if isinstance(entry, dict) for name in entry["pip"]]:
        pip_install_into(prefix, *wheels)
    return 0


def install_first_solvable(specs: list[Path], installer: Path, prefix: Path) -> Path:
    """Returns the environment file whose packages are now in `prefix`."""
    for spec in specs:
        print(f"Setting up {prefix.parent} from {spec.name}. This can take a few minutes.")
        result = subprocess.run([installer / "bin/python", __file__, "--packages", spec, prefix])
        if result.returncode != UNSOLVABLE:
            result.check_returncode()
            return spec
    sys.exit(
        f"error: no packages for this machine satisfy {specs[-1]}. Install Detectron2 by its own "
        "instructions, and then this project with `pip install .`"
    )


def build(specs: list[Path], folder: Path) -> None:
    """Make `folder/conda` and install the checkout into it, in editable form."""
    installer, prefix = folder / "installer", folder / "conda"
    venv.create(installer, with_pip=True, clear=True)
    tools = ["py-rattler>=0.30,<0.31", "pyyaml"]
    subprocess.run([installer / "bin/python", *PIP_INSTALL, *tools], check=True)
    spec = install_first_solvable(specs, installer, prefix)
    pip_install_into(prefix, "--no-build-isolation", "-e", str(ROOT))
    # Graphviz lists its plug-ins in a link script, which the installer does not run.
    subprocess.run([prefix / "bin/dot", "-c"], check=True)
    # Many packages come without bytecode. Where Python may not write it, each start takes seconds.
    write_bytecode = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    subprocess.run([prefix / "bin/python", "-c", WARM_UP], check=True, env=write_bytecode)
    shutil.rmtree(installer)
    if spec != specs[0]:
        print(
            f"{specs[0].name} cannot be solved on this machine, so the environment is built from "
            f"{spec.name} and runs on the CPU only. To try CUDA again, delete {folder / 'stamp'}."
        )


def main(folder: Path, stamp: str, specs: list[Path]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stamp_file, marker = folder / "stamp", folder / ".hier_sgg_env"
    if any(folder.iterdir()) and not marker.exists():  # Building deletes what is in the way.
        sys.exit(f"error: {folder} holds other files; set HIER_SGG_ENV to a folder of its own")
    with open(marker, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp_file.exists() and stamp_file.read_text() == stamp:
            return  # Another call finished the work while this one waited.
        stamp_file.unlink(missing_ok=True)
        try:
            build(specs, folder)
        except (subprocess.CalledProcessError, KeyboardInterrupt) as error:
            sys.exit(f"Set-up stopped: {error}\nRun the same command again to finish it.")
        stamp_file.write_text(stamp)


if __name__ == "__main__":
    if sys.argv[1] == "--packages":
        status = asyncio.run(install_packages(Path(sys.argv[2]), Path(sys.argv[3])))
        os._exit(status)  # The installer's threads sometimes crash Python's own shutdown.
    else:
        main(Path(sys.argv[1]).resolve(), sys.argv[2], [Path(spec) for spec in sys.argv[3:]])
