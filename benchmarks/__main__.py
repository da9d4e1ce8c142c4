"""Run the peers beside us and print a Markdown table: ``python -m benchmarks [TOPIC...]``."""

import argparse
import compileall
import importlib
import logging
import tempfile
import warnings
from pathlib import Path

import georaster_est

TOPICS = (
    "default",
    "mapping",
    "models",
    "memory",
    "growth",
    "cluster",
    "kernels",
    "learning",
    "sampling",
    "zones",
    "composites",
    "radar",
    "terrain",
    "startup",
    "plugin",
    "interfaces",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("topics", nargs="*", default=TOPICS, help=", ".join(TOPICS))
parser.add_argument("--quick", action="store_true", help="small inputs, to check the set-up")
parser.add_argument("--work", type=Path, help="keep the simulated inputs in this folder")
options = parser.parse_args()
# As pip does for the peers, and for us unless the install is editable.
compileall.compile_dir(Path(georaster_est.__file__).parent, quiet=1)
logging.getLogger("georaster_est").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module="sklearn")

print("| Work | Ours | Peer | Peer's | Ratio | Target |\n|---|---|---|---|---|---|")
with tempfile.TemporaryDirectory() as scratch:
    work = (options.work or Path(scratch)).resolve()
    work.mkdir(parents=True, exist_ok=True)
    for topic in options.topics:
        for comparison in importlib.import_module(f"benchmarks.{topic}").run(work, options.quick):
            print(comparison.row(), flush=True)
