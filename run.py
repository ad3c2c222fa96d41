"""Set up .venv with the package in it, then run one task.

python run.py example    compare the estimate with the mean and the median
python run.py test       run the tests; further arguments go to pytest
python run.py docs       build the manual in build/manual, with warnings as errors
python run.py sanitize   run the kernels' tests under AddressSanitizer and UBSan, with bounds checks (Linux, GCC)
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
INSTALL = ("-m", "pip", "install", "--quiet", "--disable-pip-version-check")


def python(*arguments: str, **variables: str) -> None:
    if status := subprocess.call([PYTHON, *arguments], cwd=ROOT, env=os.environ | variables):
        sys.exit(status)


def install(requirement: str) -> None:
    print(f"Building and installing {requirement} into .venv; the first run takes a few minutes.", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    python(*INSTALL, requirement)


def example() -> None:
    install(".")
    python("examples/quickstart.py")


def test(*arguments: str) -> None:
    install(".[test]")
    python("-m", "pytest", "--numprocesses=auto", *arguments)


def docs() -> None:
    install(".[docs]")
    python("-m", "sphinx", "--quiet", "--fail-on-warning", "docs", "build/manual")
    print("The manual starts at", ROOT / "build" / "manual" / "index.html")


def sanitize() -> None:
    if not PYTHON.with_name("pytest").exists():  # only the dependencies are needed
        install(".[test]")
    target = str(ROOT / "build" / "sanitized")
    options = (
        "-Db_sanitize=address,undefined",
        "-Db_lundef=false",
        "-Dbounds_checks=true",
        "-Dbuildtype=debugoptimized",
    )
    python(*INSTALL, "--no-deps", "--upgrade", "--target", target, ".", *(f"-Csetup-args={flag}" for flag in options))
    runtimes = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")  # the second lets the first intercept SciPy's C++ exceptions
    ]
    python(
        *(
            "-m",
            "pytest",
            "--numprocesses=auto",
            "--capture=sys",
            "-W",
            "error::pytest.PytestUnraisableExceptionWarning",
        ),
        *(
            "tests/native",
            "tests/univariate",
            "tests/regression",
            "tests/api/test_invariants.py",
            "tests/api/test_robust_location.py",
        ),
        *("tests/api/test_errors.py", "tests/multivariate/test_gaps.py", "tests/data/test_input.py"),
        # These repeat the others' paths many times over, and take half of the time.
        *("-k", "not same_bits_in_any_company and not stderr_covers"),
        PYTHONPATH=target,
        LD_PRELOAD=" ".join(runtimes),
        PYTHONMALLOC="malloc",  # so that the kernels' small blocks are watched too
        ASAN_OPTIONS="detect_leaks=0",  # CPython does not free everything at exit
        UBSAN_OPTIONS="halt_on_error=1:print_stacktrace=1",
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["example"]:
            example()
        case ["test", *rest]:
            test(*rest)
        case ["docs"]:
            docs()
        case ["sanitize"]:
            sanitize()
        case _:
            sys.exit(__doc__)
