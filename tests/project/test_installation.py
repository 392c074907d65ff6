"""Installing from a wheel or from git, and the compile cache wherever the package ends up."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

import iohmm_evac

ROOT = Path(__file__).parents[2]
FIT = """
import numpy as np, pandas as pd, iohmm_evac as ie
from iohmm_evac.kernels.forward_backward import forward
table = pd.DataFrame({"y": np.sin(np.arange(200)) + 5 * (np.arange(200) // 20 % 2)})
fit = ie.fit(table, ie.Model(2, emissions={"y": "gaussian"}), starts=1)
print(ie.__file__, fit.log_likelihood, len(forward.signatures), len(forward.stats.cache_hits))
"""


def start(folder, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    return subprocess.Popen(
        [sys.executable, "-c", FIT], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    )


def install(folder):
    source = Path(iohmm_evac.__file__).parent
    return shutil.copytree(
        source, folder / "iohmm_evac", ignore=shutil.ignore_patterns("__pycache__")
    )


@pytest.mark.full
def test_it_runs_where_nothing_can_be_written(tmp_path):
    # A file in the place of each cache folder stops even a user whom permissions do not.
    blocked = install(tmp_path) / "kernels" / "__pycache__"
    blocked.write_text("")
    process = start(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert process.communicate()[0].startswith(str(tmp_path)) and process.returncode == 0
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.full
def test_two_first_runs_at_once_leave_a_usable_cache(tmp_path):
    install(tmp_path)
    racers = [start(tmp_path), start(tmp_path)]
    results = [process.communicate()[0].split() for process in racers]
    later = start(tmp_path).communicate()[0].split()
    assert results[0][:3] == results[1][:3] == later[:3]
    assert later[2:] == ["1", "1"]  # one signature, loaded from the cache


def lowest_from_a_wheel(folder):
    subprocess.run(["git", "clone", "-q", ROOT, folder / "clone"], check=True)
    subprocess.run([sys.executable, "-m", "build", "-o", folder, folder / "clone"], check=True)
    shutil.rmtree(folder / "clone")
    bounds = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [*folder.glob("*.whl"), *(bound.replace(">=", "==") for bound in bounds)]


def newest_from_git(folder):
    return [f"git+{ROOT.as_uri()}"]


@pytest.mark.full
@pytest.mark.parametrize("source", [lowest_from_a_wheel, newest_from_git])
def test_the_demo_and_check_run_outside_the_checkout(source, tmp_path):
    """This installs the last commit, and not the working copy."""

    def run(program, *arguments):
        command = [
            tmp_path / "env" / Path(sysconfig.get_path("scripts")).name / program,
            *arguments,
        ]
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    venv.create(tmp_path / "env", with_pip=True)
    run("pip", "install", "-q", *source(tmp_path))
    assert run("python", "-c", "import iohmm_evac as ie; print(ie.__file__)").startswith(
        str(tmp_path)
    )
    assert "accuracy" in run("iohmm-evac", "demo", "--households", "500").lower()
    line = "check --fit output/fit --input output/baseline.parquet --group county --replications 4"
    assert "What can be believed" in run("iohmm-evac", *line.split(), "--output", "report.html")
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "Of 30 findings" in report and report.count("<img") == 30 + 2  # residuals and starts


@pytest.mark.full
def test_only_the_first_fit_says_that_it_compiles(tmp_path):
    code = FIT.replace("starts=1", "starts=1, progress=True")
    cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    refused, first, second = (
        subprocess.run([sys.executable, "-c", text], env=cache, capture_output=True, text=True)
        for text in (code.replace("fit(table", "fit(table * 0"), code, code)
    )
    assert "InputError" in refused.stderr  # so that one does not count
    assert first.stderr.count("This happens once") == 1 and "Compiling" not in second.stderr
    assert first.stdout.split()[1] == second.stdout.split()[1]


@pytest.mark.full
def test_the_tests_are_collected_without_the_signals_that_windows_lacks():
    code = "import distributed, loky, psutil, pytest, signal; del signal.SIGKILL, signal.SIGSTOP\n"
    code += "raise SystemExit(pytest.main(['--collect-only', '-q']))"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
