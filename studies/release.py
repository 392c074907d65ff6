"""An earlier release, to compare with."""

import io
import subprocess
import tarfile
from pathlib import Path

RELEASE = "ad6822f"
ROOT = Path(__file__).parents[1]


def unpack_release(folder: Path, commit: str = RELEASE) -> Path:
    """Write the released commit's files under `folder`, and return their root."""
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / commit, filter="data")
    return folder / commit
