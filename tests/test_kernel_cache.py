"""The cache of compiled kernels saves time, and can never change an answer or stop a fit."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from constants import FACTOR
from iohmm_evac.kernels.compiling import compiled

@compiled
def scale(x):
    return FACTOR * x
"""


@pytest.fixture
def call(tmp_path):
    """In a new process, the kernel's value at 7 and whether it came from the cache."""
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "constants.py").write_text("FACTOR = 2")
    code = "from kernel import scale; print(scale(7), len(scale.stats.cache_hits))"
    env = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}

    def in_new_process(**more):
        out = subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, env=env | more)
        return tuple(map(int, out.split()))

    return in_new_process


def test_a_constant_changed_in_another_file_leaves_no_stale_kernel(call, tmp_path):
    assert [call(), call()] == [(14, 0), (14, 1)]
    (tmp_path / "constants.py").write_text("FACTOR = 3")
    assert call() == (21, 0)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_rebuilt(suffix, call, tmp_path):
    call()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    content, middle = path.read_bytes(), path.stat().st_size // 4
    path.write_bytes(content[:middle] + bytes(middle) + content[2 * middle :])
    assert [call(), call()] == [(14, 0), (14, 1)]


def test_a_cache_that_cannot_be_written_is_bypassed(call, tmp_path):
    (blocked := tmp_path / "__pycache__").write_text("a file, where a folder is needed")
    assert call(HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (14, 0)
