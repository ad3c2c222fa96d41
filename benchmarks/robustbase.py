"""R's robustbase as a rival. It needs Rscript on the path, with that package."""

import shutil
import subprocess
import sys
import tempfile
from functools import cache

import numpy as np

READ = """
library(robustbase); a <- commandArgs(TRUE); n <- as.integer(a[2]); d <- as.integer(a[3])
x <- matrix(readBin(a[1], "double", n * d), n, d, byrow = TRUE)
"""


@cache
def has_robustbase():
    command = ["Rscript", "-e", "library(robustbase)"]
    found = shutil.which("Rscript") and subprocess.run(command, capture_output=True).returncode == 0
    if not found:
        print("Skipping R: it needs Rscript on the path, with the package robustbase.", file=sys.stderr)
    return found


def in_r(expression, X):
    """The numbers that an expression in the matrix x gives."""
    with tempfile.TemporaryDirectory() as directory:
        X.tofile(path := f"{directory}/rows")
        command = ["Rscript", "-e", f"{READ}cat({expression})", path, *map(str, X.shape)]
        return np.array(subprocess.check_output(command, stderr=subprocess.DEVNULL).split(), float)
