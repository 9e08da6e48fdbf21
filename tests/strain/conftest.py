import h5py
import lal
import lalframe
import numpy as np
import pytest

START, RATE = 1_240_000_000, 1024


@pytest.fixture(scope="session")
def write_frame():
    """A function that writes channels, given as arrays at 1024 Hz, into one frame."""

    def write(path, channels, first=0, rate=RATE):
        seconds = max(map(len, channels.values())) / rate
        frame = lalframe.FrameNew(START + first, seconds, "test", 0, 0, 0)
        for name, samples in channels.items():
            kind = {"float64": "REAL8", "float32": "REAL4", "int32": "INT4"}[samples.dtype.name]
            series = getattr(lal, f"Create{kind}TimeSeries")(
                name, START + first, 0, 1 / rate, lal.DimensionlessUnit, len(samples)
            )
            series.data.data = samples
            getattr(lalframe, f"FrameAdd{kind}TimeSeriesProcData")(frame, series)
        path.parent.mkdir(parents=True, exist_ok=True)
        lalframe.FrameWrite(frame, str(path))
        return path

    return write


@pytest.fixture(scope="session")
def write_gwosc():
    """A function that writes GWOSC's HDF5. A mask maps its bits' names to unset seconds."""

    def write(path, detector, samples, quality, injections):
        with h5py.File(path, "w") as file:
            file["meta/Detector"] = detector
            file["strain/Strain"] = samples
            file["strain/Strain"].attrs.update(Xstart=START, Xspacing=1 / RATE)
            for stem, bits in (("simple/DQ", quality), ("injections/Inj", injections)):
                values = np.full(len(samples) // RATE, 2 ** len(bits) - 1, np.uint32)
                for bit, seconds in enumerate(bits.values()):
                    values[list(seconds)] -= 2**bit
                file[f"quality/{stem}Shortnames"] = np.array(list(bits), "S")
                file[f"quality/{stem}mask"] = values
                file[f"quality/{stem}mask"].attrs.update(Xstart=START, Xspacing=1.0)
        return path

    return write
