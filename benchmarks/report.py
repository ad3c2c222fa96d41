"""What the scripts that make the manual's tables have in common."""

import time


def print_table(header, rows):
    """A Markdown table, printed row by row."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )


def best_time(call, repeats=5):
    times = []
    for _ in range(repeats):
        time.sleep(0.2)  # lets idle BLAS threads stop spinning
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
