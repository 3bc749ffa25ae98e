"""Measure the wall time and peak memory of the gate and its peers, each as a complete process.

Usage:
    python benchmarks/speed.py [peers] [tasks] [formats] [runs] [features] [adopted] [api] [huge]

A peer (peer_*.py) is a script that makes a similar comparison with another library. It is measured
in the same run as the gate. Requires Linux or macOS.
"""

import compileall
import importlib.util
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from markdown_table import print_header, print_row

# Only child processes may load these modules: see `run_in_subprocess`.
lazy import inputs

lazy import gate

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
GATE_EXECUTABLE = str(Path(sys.executable).with_name("gate"))
MILLION = 1_000_000
DEFAULT_CLASS_COUNT = 20
# The exit codes of the verdicts pass, fail and inconclusive.
VERDICT_EXIT_CODES = (0, 1, 3)
ERROR_EXIT_CODE = 2
# `ru_maxrss` is in bytes on macOS, and in kilobytes on Linux.
MAXRSS_UNITS_PER_MEGABYTE = 1024**2 if sys.platform == "darwin" else 1024
PRECOMPILED_PACKAGES = ("gate", "polars", "narwhals", "yaml", "pandas", "sklearn", "scipy", "pycm")


class Measurement(NamedTuple):
    """Hold a command's wall time and peak resident memory."""

    seconds: float
    megabytes: float

    def format_time(self):
        """Return the wall time as a table cell."""
        return f"{self.seconds:.2f} s"

    def format_cells(self):
        """Return the wall time and the peak memory as two table cells."""
        return self.format_time(), f"{self.megabytes:,.0f} MB"


def measure_process(directory, command, exit_codes):
    """Run `command` once in `directory`, and return its `Measurement`.

    Abort the benchmark if the command prints a traceback, or its exit code is not in `exit_codes`.
    """
    start_time = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    stderr = process.stderr.read()
    _, wait_status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start_time
    if os.waitstatus_to_exitcode(wait_status) not in exit_codes or b"Traceback" in stderr:
        sys.exit(f"{command} failed:\n{stderr.decode()}")
    return Measurement(seconds, usage.ru_maxrss / MAXRSS_UNITS_PER_MEGABYTE)


def measure_commands(directory, commands, repeat_count, exit_codes=VERDICT_EXIT_CODES):
    """Return a `Measurement` of the minimum time and maximum memory of each of `commands`.

    The commands run in `directory`, interleaved, `repeat_count` times each. `exit_codes` holds the
    expected exit codes.
    """
    samples_by_command = [[] for _ in commands]
    for _ in range(repeat_count):
        for command, samples in zip(commands, samples_by_command, strict=True):
            samples.append(measure_process(directory, command, exit_codes))
    return [
        Measurement(
            seconds=min(sample.seconds for sample in samples),
            megabytes=max(sample.megabytes for sample in samples),
        )
        for samples in samples_by_command
    ]


def measure_command(directory, command, repeat_count, exit_codes=VERDICT_EXIT_CODES):
    """Return the `Measurement` of `repeat_count` runs of `command` in `directory`.

    `exit_codes` holds the expected exit codes.
    """
    (measurement,) = measure_commands(directory, [command], repeat_count, exit_codes)
    return measurement


def run_in_subprocess(function, *arguments):
    """Call `function` with `arguments` in a new process, and abort the benchmark if it fails.

    A child's peak memory starts at its parent's, so this process must not load data or libraries.
    """
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"{function.__name__} failed")


def _write_inputs(directory, row_count, class_count, region_count, writer_name):
    """Write the files of `prepare_inputs`. This runs in the child process."""
    frames = inputs.write_base_inputs(directory, row_count, class_count, region_count)
    if writer_name:
        getattr(inputs, writer_name)(directory, frames)


def prepare_inputs(
    directory, row_count, class_count=DEFAULT_CLASS_COUNT, region_count=0, writer_name=None
):
    """Write a policy and two models' predictions from a child process.

    Args:
        directory: The directory to write to.
        row_count: The number of rows per model.
        class_count: The number of classes.
        region_count: The number of slices, or 0 for none.
        writer_name: The name of a function in inputs.py that writes further files, or None.
    """
    run_in_subprocess(_write_inputs, directory, row_count, class_count, region_count, writer_name)


def build_check_command(*options, baseline="baseline.csv", candidate="candidate.csv"):
    """Return the `gate check` command for the files `baseline` and `candidate`, with `options`."""
    return [GATE_EXECUTABLE, "check", "-b", baseline, "-c", candidate, *options]


def build_variant_command(suffix, *options):
    """Return the `gate check` command for the two files that end in `suffix`, with `options`."""
    return build_check_command(
        *options, baseline=f"baseline.{suffix}", candidate=f"candidate.{suffix}"
    )


def build_init_command(*run_files):
    """Return the `gate init` command that generates starter.yaml from `run_files`."""
    return [GATE_EXECUTABLE, "init", *run_files, "-o", "starter.yaml", "--force"]


def build_peer_command(peer_name):
    """Return the command that runs the peer `peer_name` on the two CSV files."""
    script = BENCHMARK_DIRECTORY / f"peer_{peer_name}.py"
    return [sys.executable, str(script), "baseline.csv", "candidate.csv"]


def format_speedup(gate_result, peer_result):
    """Return the time of `peer_result` as a multiple of the time of `gate_result`."""
    return f"{peer_result.seconds / gate_result.seconds:.1f}x"


def run_peer_benchmark(directory):
    """Compare the gate with its peers on single-label inputs, which are written to `directory`."""
    print_header("Case", "Gate", "Memory", "Peer", "Time", "Memory", "Ratio")
    csv_command = build_check_command()

    def compare_with_peer(peer_name, commands, repeat_count):
        """Print a row per entry of `commands`, measured `repeat_count` times with `peer_name`."""
        # Write starter.yaml. This time is not reported.
        measure_command(directory, build_init_command("baseline.csv"), repeat_count=1)
        all_commands = [*commands.values(), build_peer_command(peer_name)]
        *gate_results, peer_result = measure_commands(directory, all_commands, repeat_count)
        for description, gate_result in zip(commands, gate_results, strict=True):
            print_row(
                description,
                *gate_result.format_cells(),
                peer_name,
                *peer_result.format_cells(),
                format_speedup(gate_result, peer_result),
            )

    def build_csv_commands(description):
        """Return the ordered, shuffled and generated-policy commands, named after `description`."""
        return {
            description: csv_command,
            f"{description}, shuffled": build_check_command(candidate="shuffled.csv"),
            f"{description}, `init`'s policy": build_check_command("-p", "starter.yaml"),
        }

    prepare_inputs(directory, 1000, class_count=10, writer_name="write_matrices")
    matrix_command = build_variant_command("json")
    compare_with_peer("pycm", {"Two matrices, 10 classes": matrix_command}, repeat_count=15)

    prepare_inputs(directory, 1000)
    compare_with_peer("pycm", {"1,000 rows": csv_command}, repeat_count=15)

    prepare_inputs(directory, MILLION)
    compare_with_peer("pandas", build_csv_commands("1M rows"), repeat_count=5)

    prepare_inputs(directory, 10 * MILLION)
    compare_with_peer("pandas", build_csv_commands("10M rows"), repeat_count=3)

    prepare_inputs(directory, 10 * MILLION)
    compare_with_peer("polars", {"10M rows": csv_command}, repeat_count=3)

    prepare_inputs(directory, 50_000, class_count=1000)
    compare_with_peer("pandas", {"50,000 rows, 1,000 classes": csv_command}, repeat_count=5)


def run_task_benchmark(directory):
    """Compare the gate with its peers on scores, label sets and spans, written to `directory`."""
    print_header("Case", "Gate", "Memory", "Peer", "Memory", "Ratio")
    for description, task, class_count in (
        ("1M rows of 10 scores", "scores", 10),
        ("1M rows with 50 labels", "label_sets", 50),
        ("1M tokens, 6 types of span", "spans", 6),
    ):
        prepare_inputs(directory, MILLION, class_count, writer_name=f"write_{task}")
        commands = [build_check_command(), build_peer_command(task)]
        gate_result, peer_result = measure_commands(directory, commands, repeat_count=3)
        print_row(
            description,
            *gate_result.format_cells(),
            *peer_result.format_cells(),
            format_speedup(gate_result, peer_result),
        )


def run_report_format_benchmark(directory):
    """Measure each report format with many classes or slices, on inputs written to `directory`."""
    print_header("Case", "Text", "Memory", "JSON", "JUnit", "HTML")
    commands = [
        build_check_command("--format", report_format)
        for report_format in ("text", "json", "junit", "html")
    ]
    for description, row_count, class_count, region_count in (
        ("500 classes, 100,000 rows", 100_000, 500, 0),
        ("5,000 classes, 200,000 rows", 200_000, 5000, 0),
        ("5,000 classes, 1M rows", MILLION, 5000, 0),
        ("100 slices, 100,000 rows", 100_000, 20, 100),
        ("1,000 slices, 1M rows", MILLION, 20, 1000),
    ):
        prepare_inputs(directory, row_count, class_count, region_count)
        text_result, *other_results = measure_commands(directory, commands, repeat_count=3)
        ratios = [f"{result.seconds / text_result.seconds:.1f} times" for result in other_results]
        print_row(description, *text_result.format_cells(), *ratios)


def run_init_benchmark(directory):
    """Measure `gate init` on an increasing number of runs, which are written to `directory`."""
    print_header("`gate init`, 100,000 rows a run", "Time", "Memory")
    prepare_inputs(directory, 100_000, writer_name="write_runs")
    for run_count in (1, 4, 16, 64):
        run_files = [f"run{index}.csv" for index in range(run_count)]
        result = measure_command(directory, build_init_command(*run_files), repeat_count=3)
        print_row(f"{run_count} runs" if run_count > 1 else "1 run", *result.format_cells())


def _write_large_parquet(directory):
    """Write two Parquet files of 100M rows to `directory`. This runs in the child process."""
    inputs.write_large_parquet(directory, 100 * MILLION)


def run_large_input_benchmark(directory):
    """Measure `gate check` on 100M rows of Parquet, which are written to `directory`."""
    print_header("Case", "Time", "Memory")
    run_in_subprocess(_write_large_parquet, directory)
    result = measure_command(directory, build_variant_command("parquet"), repeat_count=1)
    print_row("100M rows of Parquet", *result.format_cells())


def run_feature_benchmark(directory):
    """Measure input formats, options and the rejection of invalid inputs, in `directory`."""
    score_command = [GATE_EXECUTABLE, "score", "baseline.csv", "-o", "snapshot.json"]
    commands = {
        "CSV": build_check_command(),
        "Parquet": build_variant_command("parquet"),
        "JSON Lines": build_variant_command("jsonl"),
        "JSON records": build_variant_command("records.json"),
        "gzip": build_variant_command("csv.gz"),
        "A 400-character text column": build_variant_command("wide.csv"),
        "UUID ids": build_variant_command("uuid.csv"),
        "No ids": build_variant_command("no-ids.csv"),
        "`--truth` and label lists": build_variant_command("txt", "--truth", "baseline.csv"),
        "`score`, with the fingerprint": score_command,
        "A snapshot as baseline": build_check_command(baseline="snapshot.json"),
        "`significant`": build_check_command("-p", "significant.yaml"),
        "`proven`": build_check_command("-p", "proven.yaml"),
        "`--flips` (17% of rows)": build_check_command("--flips", "flips.csv"),
        **{
            f"`--format {report_format}`": build_check_command("--format", report_format)
            for report_format in ("json", "markdown", "junit", "html")
        },
        "`init`": build_init_command("baseline.csv"),
    }
    invalid_commands = {
        "Refused: one misspelt label": build_check_command(candidate="misspelt.csv"),
        "Refused: one id in every row": build_check_command(candidate="one-id.csv"),
        "Refused: free text": build_check_command(candidate="free-text.csv"),
        "Refused: ten rows missing": build_check_command(candidate="fewer.csv"),
    }
    results = {description: [] for description in commands | invalid_commands}
    for row_count in (1000, MILLION):
        prepare_inputs(directory, row_count, writer_name="write_format_variants")
        for description, command in commands.items():
            results[description].append(measure_command(directory, command, repeat_count=3))
        for description, command in invalid_commands.items():
            results[description].append(
                measure_command(directory, command, repeat_count=3, exit_codes=(ERROR_EXIT_CODE,))
            )

    print_header("Case", "1,000 rows", "1M rows", "Memory at 1M")
    for description, (small_result, large_result) in results.items():
        print_row(description, small_result.format_time(), *large_result.format_cells())


class AdoptionCase(NamedTuple):
    """Describe a feature to measure under the policy and the baseline that `gate init` stores.

    Attributes:
        variant: The infix of the input files' names, as in baseline.<variant>.csv.
        init_options: Additional options of `gate init`.
        truth_file: The argument of `--truth`, which is empty if there is no such file.
    """

    variant: str
    init_options: tuple[str, ...] = ()
    truth_file: str = ""


ADOPTION_CASES = {
    "Groups": AdoptionCase("groups", ("--group-column", "patient")),
    "Weights": AdoptionCase("weights", ("--weight-column", "weight")),
    "12 slices": AdoptionCase("slices"),
    "Edits to the test set": AdoptionCase("edits"),
    "Graded items": AdoptionCase("graded", ("--task", "graded")),
    "No labels": AdoptionCase("unlabelled", ("--no-truth",)),
    "Labels for the changed rows": AdoptionCase("unlabelled", ("--no-truth",), "labels.csv"),
}


def measure_api_seconds(directory, candidate_file, truth_file):
    """Return the minimum time of five `gate.check` calls on `candidate_file` and `truth_file`.

    The calls share one new process in `directory`, so the time excludes start-up.
    """
    call = f"gate.check('gate.yaml', candidate={candidate_file!r}, truth={truth_file!r})"
    script = f"import gate, timeit; print(min(timeit.repeat(lambda: {call}, number=1)))"
    return float(subprocess.check_output([sys.executable, "-c", script], cwd=directory))


def run_adoption_benchmark(directory):
    """Measure `gate init`, `gate check` and `gate.check` on `ADOPTION_CASES`, in `directory`."""
    print_header("Feature", "Rows", "`init`", "`check`", "Memory", "`gate.check`")
    for row_count in (1000, MILLION):
        prepare_inputs(directory, row_count, writer_name="write_feature_variants")
        for description, case in ADOPTION_CASES.items():
            init_command = [GATE_EXECUTABLE, "init", f"baseline.{case.variant}.csv"]
            init_command += ["-b", "stored.csv", "--force", *case.init_options]
            init_result = measure_command(directory, init_command, repeat_count=2)
            if case.variant == "edits":
                # Uncomment the generated policy's `test_set` key, which permits the edits.
                policy_path = directory / "gate.yaml"
                policy_path.write_text(policy_path.read_text().replace("# test_set", "test_set"))

            candidate_file = f"candidate.{case.variant}.csv"
            check_command = [GATE_EXECUTABLE, "check", "-c", candidate_file]
            check_command += ["--truth", case.truth_file]
            check_result = measure_command(directory, check_command, repeat_count=3)
            api_seconds = measure_api_seconds(directory, candidate_file, case.truth_file)
            print_row(
                description,
                f"{row_count:,}",
                init_result.format_time(),
                *check_result.format_cells(),
                f"{api_seconds:.2f} s",
            )


def _measure_in_memory_inputs(directory):
    """Print the table of `run_api_benchmark`. This runs in the child process."""
    repeat_count = 3
    # Resolve the lazy import here, so that it is not timed.
    run_check = gate.check
    converters = {
        "Polars frames": lambda frame: frame,
        "pandas frames": lambda frame: frame.to_pandas(),
        "Arrow tables": lambda frame: frame.to_arrow(),
        "NumPy arrays": lambda frame: {
            column.name: column.to_numpy().astype(str) for column in frame
        },
        "Lists": lambda frame: frame.to_dict(as_series=False),
    }
    frame_pairs = [
        inputs.write_base_inputs(directory, row_count, DEFAULT_CLASS_COUNT)
        for row_count in (1000, MILLION)
    ]
    print_header("`gate.check`, in process", "1,000 rows", "1M rows")
    for description, convert_frame in converters.items():
        cells = []
        for frames in frame_pairs:
            baseline, candidate = map(convert_frame, frames)
            durations = []
            for _ in range(repeat_count):
                start_time = time.perf_counter()
                run_check(directory / "gate.yaml", baseline, candidate)
                durations.append(time.perf_counter() - start_time)
            cells.append(f"{min(durations):.3f} s")
        print_row(description, *cells)


def run_api_benchmark(directory):
    """Measure `gate.check` on each type of in-memory table, with the policy in `directory`."""
    run_in_subprocess(_measure_in_memory_inputs, directory)


BENCHMARKS = {
    "peers": run_peer_benchmark,
    "tasks": run_task_benchmark,
    "formats": run_report_format_benchmark,
    "runs": run_init_benchmark,
    "features": run_feature_benchmark,
    "adopted": run_adoption_benchmark,
    "api": run_api_benchmark,
    "huge": run_large_input_benchmark,
}


def main():
    """Run the benchmarks named on the command line, or all of them."""
    # Compile the bytecode first, so that no measurement includes compilation.
    for package in PRECOMPILED_PACKAGES:
        compileall.compile_dir(Path(importlib.util.find_spec(package).origin).parent, quiet=2)
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in sys.argv[1:] or BENCHMARKS:
            BENCHMARKS[name](Path(temporary_directory))


if __name__ == "__main__":
    main()
