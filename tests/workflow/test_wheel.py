import os
import subprocess
import sys

from fairpipe.project import PROJECT


def test_an_installed_copy_carries_its_workflow_and_config(tmp_path):
    installed = tmp_path / "installed"
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", installed, PROJECT]
    subprocess.run([sys.executable, *install], check=True)
    planned = subprocess.check_output(
        [installed / "bin/fairpipe", "run", "results/tables/table14.md", "-n", "--printshellcmds"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(installed)},
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert f"{installed}/fairpipe/bundled/workflow" in planned
    assert (installed / "fairpipe/bundled/slurm/config.yaml").exists()
