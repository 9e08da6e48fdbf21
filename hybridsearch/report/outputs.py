"""A score's files: its numbers, and two plots named after them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from hybridsearch.files import atomic, check_output
from hybridsearch.report.sensitivity import Comparison
from hybridsearch.simulation.injections import Injections
from hybridsearch.strain.hdf import refuse_strain

_PLOTS = ("sensitivity", "found-missed")


def checked_outputs(output: Path, force: bool, inputs: Sequence[Path], plots: bool) -> list[Path]:
    """The HDF5 file, then the plots if there are to be any."""
    refuse_strain(output)
    check_output(output, force, inputs)
    images = [output.with_name(f"{output.stem}-{name}.png") for name in _PLOTS if plots]
    for image in images:
        check_output(image, force, inputs)
    return [output, *images]


def write_outputs(
    paths: Sequence[Path],
    write: Callable[[Path], None],
    comparison: Comparison,
    injections: Injections,
) -> None:
    """Write all of `checked_outputs`, or none."""
    with ExitStack() as outputs:
        numbers, *images = (outputs.enter_context(atomic(path)) for path in paths)
        write(numbers)
        if images:
            from hybridsearch.report.found_missed import plot_found_missed

            comparison.plot().savefig(images[0])
            plot_found_missed(injections, comparison.sensitivity).savefig(images[1])
