"""Runs other libraries."""

import subprocess
import tempfile
from pathlib import Path


def run_r(script, frame):
    """What `script` prints, with bnlearn loaded and `frame` as the factors in `data`."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "data.csv"), index=False)
        start = 'library(bnlearn); data <- read.csv("data.csv", colClasses = "factor")\n'
        Path(folder, "run.R").write_text(start + script)
        return subprocess.check_output(["Rscript", "run.R"], cwd=folder, text=True)
