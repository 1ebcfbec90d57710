"""`bufferkdtree predict`: photometric redshifts, from Parquet to Parquet."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from sklearn.neighbors import KNeighborsRegressor

from answers import require
from bench import Bench, UnavailableError
from contender import Array
from memory import MIB, PEAK_RESET
from report import say
from timing import final_times
from workloads import photometry, shrunk

from .matching import MEASURED, job

TRAINING_ROWS = 1_000_000
TARGET_ROWS = (2_500_000, 10_000_000)
CHECKED_ROWS = 1000
K = 10
BANDS = "ugriz"


def run(bench: Bench) -> None:
    """Start-up is included."""
    options = bench.options
    with bench.case("predict"), tempfile.TemporaryDirectory() as folder:
        if not PEAK_RESET.exists():
            raise UnavailableError("only Linux tells the peak of memory")
        train = photometry(shrunk(TRAINING_ROWS, options.scale), len(BANDS), options.seed)
        redshifts = np.random.default_rng(options.seed).random(len(train))
        save(Path(folder, "train.parquet"), train, redshift=redshifts)
        peer = KNeighborsRegressor(K).fit(colours(train), redshifts)
        command = job(
            folder,
            *(sys.executable, "-c", MEASURED, "predict", "train.parquet", "targets.parquet"),
            *("--columns=u-g,g-r,r-i,i-z,r", "--target=redshift", f"-k={K}"),
            *(f"--threads={options.threads}", "--output=predicted.parquet"),
        )
        for rows in TARGET_ROWS:
            targets = photometry(shrunk(rows, options.scale), len(BANDS), options.seed + 1)
            save(Path(folder, "targets.parquet"), targets)
            peak = int(command().stdout) * 1024 / MIB
            (seconds,) = final_times([command], min(options.repeats, 2))
            found = pyarrow.parquet.read_table(Path(folder, "predicted.parquet"))["prediction"]
            expected = peer.predict(colours(targets[-CHECKED_ROWS:]))
            # In float32 a rare tie for the last neighbour may go the other way.
            agree = np.isclose(found[-CHECKED_ROWS:].to_numpy(), expected).mean() > 0.99
            require(bool(agree), "scikit-learn predicts other redshifts")
            say(f"{len(targets):,} targets: {seconds:.2f} s, {peak:,.0f} MiB")


def save(path: Path, magnitudes: Array, **others: Array) -> None:
    bands = dict(zip(BANDS, magnitudes.T, strict=True))
    pyarrow.parquet.write_table(pa.table({"id": np.arange(len(magnitudes))} | bands | others), path)


def colours(magnitudes: Array) -> Array:
    return np.column_stack((-np.diff(magnitudes), magnitudes[:, BANDS.index("r")]))
