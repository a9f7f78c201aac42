import re
import subprocess
import sys

from fairpipe.project import PROJECT


def test_a_run_that_is_killed_three_times_ends_as_if_undisturbed():
    command = [sys.executable, PROJECT / "benchmarks/kills.py", "--short"]
    benchmark = subprocess.run(command, capture_output=True, text=True, check=False)
    assert benchmark.returncode == 0, benchmark.stdout + benchmark.stderr
    assert len(re.findall(r"^kill ", benchmark.stdout, flags=re.MULTILINE)) == 3
    assert re.search(r"resumed at step [1-9]\d*: stargan", benchmark.stdout)
    assert re.search(r"resumed at step [1-9]\d*: train sisa", benchmark.stdout)
    assert re.search(r"All [1-9]\d+ files are equal", benchmark.stdout)
