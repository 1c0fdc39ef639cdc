"""The conda environments that `./dev matrix` makes, one for each MPI."""
import os
from pathlib import Path

import pytest


def prefix_of(mpi):
    folder = os.environ.get("DPM_TEST_MPIS")
    if not folder or not Path(folder, mpi).is_dir():
        pytest.skip(f"needs conda's {mpi}: run ./dev matrix")
    return Path(folder, mpi).resolve()


def activated(prefix):
    """The words before a command that runs in that environment."""
    return ["micromamba", "run", "--prefix", prefix]
