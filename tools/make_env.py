"""Build the conda environment for ./run, on a machine that has nothing but Python.

Usage: python3 tools/make_env.py ENVIRONMENT_FILE FOLDER STAMP

The script first makes a small virtual environment that holds py-rattler, conda's installer
library, and then calls itself there. Every step can be repeated after an interruption.
"""

from __future__ import annotations

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WARM_UP = "import hier_sgg.training, rich.progress, timm, transformers.models.detr.modeling_detr"


async def install_packages(spec: Path, prefix: Path) -> None:
    """Solve the environment file and link its packages into `prefix`."""
    import rattler
    import yaml

    wanted = yaml.safe_load(spec.read_text())
    records = await rattler.solve(
        wanted["channels"],
        [rattler.MatchSpec(line, strict=False) for line in wanted["dependencies"]],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def build(spec: Path, folder: Path) -> None:
    """Make `folder/conda` and install the checkout into it, in editable form."""
    print(f"Setting up {folder} from {spec.name}. The first time, this takes a few minutes.")
    installer, prefix = folder / "installer", folder / "conda"
    # Linking again from the package cache takes seconds, and leaves no half-linked package.
    shutil.rmtree(prefix, ignore_errors=True)
    venv.create(installer, with_pip=True, clear=True)
    pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([installer / "bin/python", *pip, "py-rattler>=0.30,<0.31", "pyyaml"], check=True)
    subprocess.run([installer / "bin/python", __file__, "--packages", spec, prefix], check=True)
    editable = ["--no-deps", "--no-build-isolation", "--root-user-action=ignore", "-e", str(ROOT)]
    subprocess.run([prefix / "bin/python", *pip, *editable], check=True)
    # Graphviz lists its plug-ins in a link script, which the installer does not run.
    subprocess.run([prefix / "bin/dot", "-c"], check=True)
    # Many packages come without bytecode. Where Python may not write it, each start takes seconds.
    write_bytecode = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    subprocess.run([prefix / "bin/python", "-c", WARM_UP], check=True, env=write_bytecode)
    shutil.rmtree(installer)


def main(spec: Path, folder: Path, stamp: str) -> None:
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
            build(spec, folder)
        except (subprocess.CalledProcessError, KeyboardInterrupt) as error:
            sys.exit(f"Set-up stopped: {error}\nRun the same command again to finish it.")
        stamp_file.write_text(stamp)


if __name__ == "__main__":
    if sys.argv[1] == "--packages":
        asyncio.run(install_packages(Path(sys.argv[2]), Path(sys.argv[3])))
        os._exit(0)  # The installer's threads sometimes crash Python's own shutdown.
    else:
        main(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), sys.argv[3])
