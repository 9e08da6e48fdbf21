"""What every command shares: one-line errors and checked numbers."""

import argparse
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from hybridsearch.errors import InputError
from hybridsearch.tuning import tune_process

if TYPE_CHECKING:
    from hybridsearch.simulation.glitches import Glitches
    from hybridsearch.stages.interface import TriggerStage

Number = TypeVar("Number", int, float)


class Parser(argparse.ArgumentParser):
    """An argument parser whose errors take one line, and whose options may stand anywhere."""

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = sys.argv[1:] if args is None else args
        # argparse cannot intermix subcommands, and forgets `--` when it intermixes.
        if self._subparsers or "--" in words:
            return super().parse_args(words, namespace)
        return self.parse_intermixed_args(words, namespace)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}; see --help\n")


def between(kind: type[Number], low: float, high: float) -> Callable[[str], Number]:
    """Return an argument type that accepts numbers from `low` to `high`."""

    @functools.wraps(kind, updated=())
    def convert(text: str) -> Number:
        value = kind(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low:,} and {high:,}")
        return value

    return convert


def comma_separated(text: str) -> list[str]:
    return text.replace(",", " ").split()


def add_channels(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument(
        "--channel",
        dest="channels",
        type=comma_separated,
        action="extend",
        default=[],
        metavar="NAME",
        help=meaning,
    )


def add_strain_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of `open_sources`."""
    add_channels(
        parser,
        "the strain's channel where a file has several: GDS-CALIB_STRAIN for every detector, "
        "or H1:GDS-CALIB_STRAIN for one; may be repeated",
    )
    parser.add_argument(
        "--masks",
        choices=("cat1", "cat2", "none"),
        default="cat1",
        help="GWOSC's masks: cat1 (the default) skips hardware injections and time that fails "
        "CBC_CAT1; cat2 also vetoes time that fails CBC_CAT2",
    )


def add_workers(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--workers",
        type=between(int, 1, 1024),
        metavar="N",
        help="processes to use (default: the cores available)",
    )


def add_workers_or_scheduler(parser: argparse.ArgumentParser) -> None:
    """Add the options that `resumable` reads."""
    either = parser.add_mutually_exclusive_group()
    add_workers(either)
    either.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler"
    )


@contextmanager
def resumable(args: argparse.Namespace, output: Path) -> Iterator[dict[str, Any]]:
    """Yield `workers`, `client` and a `journal` that lies beside `output` until the block ends."""
    from hybridsearch.workers.cluster import connect
    from hybridsearch.workers.journal import Journal

    cluster = nullcontext() if args.scheduler is None else connect(args.scheduler)
    with Journal.beside(output) as journal, cluster as client:
        yield {"workers": args.workers, "client": client, "journal": journal}


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=("auto", "cpu", "cuda"),
        default="auto",
        help="auto (the default) takes a GPU if CuPy can use one",
    )


def add_engine(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose the trigger stages and their device."""
    parser.add_argument(
        "--bank",
        action="append",
        help="a bank file, bbh (the default), broad or imbh; repeat it to search several",
    )
    parser.add_argument(
        "--burst",
        action="store_true",
        help="also search for bursts, without templates; with --bank none, only for them",
    )
    parser.add_argument(
        "--model",
        action="append",
        metavar="PATH|none",
        help="the ranking model for a bank or for bursts (default: the shipped one, if any)",
    )
    add_device(parser)


def chosen_stages(args: argparse.Namespace) -> "Sequence[TriggerStage]":
    """Return the trigger stages that the options of `add_engine` ask for."""
    from hybridsearch.bank.bank import DEFAULT_BANK
    from hybridsearch.stages.choice import trigger_stages

    return trigger_stages(args.bank or DEFAULT_BANK, args.model or "auto", args.burst)


def stage_files(args: argparse.Namespace) -> list[Path]:
    """Return the files that the options of `add_engine` name, which no output may replace."""
    from hybridsearch.bank.bank import DEFAULT_BANK, bank_path

    return [*map(bank_path, args.bank or [DEFAULT_BANK]), *map(Path, args.model or ())]


def add_seed(parser: argparse.ArgumentParser, of_what: str, *aliases: str) -> None:
    """Add `--seed`, whose help says what is drawn with it."""
    parser.add_argument(
        *aliases,
        "--seed",
        type=between(int, 0, 2**63 - 1),
        default=0,
        help=f"of {of_what} (default: 0)",
    )


def add_noise(parser: argparse.ArgumentParser) -> None:
    """Add the options that say which noise a simulated dataset has."""
    add_seed(parser, "the noise and the injections", "-s")
    parser.add_argument(
        "--psds",
        type=Path,
        metavar="DIR",
        help="the challenge's psds folder, for datasets 2 and 3 (default: O3 curves from LAL)",
    )
    parser.add_argument(
        "--noise",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="for dataset 4: the challenge's real-noise file, or strain as for hybrid-search",
    )
    parser.add_argument(
        "--glitches",
        action="store_true",
        help="for datasets 1 to 3: add glitches at O3's rates, and let the noise drift",
    )
    parser.add_argument(
        "--glitch-samples",
        type=Path,
        metavar="FILE",
        help="mix in your own glitches, as whitened series in HDF5; implies --glitches",
    )


def chosen_glitches(args: argparse.Namespace) -> "Glitches | None":
    """Return the glitches that the options of `add_noise` ask for."""
    from hybridsearch.simulation.glitches import Glitches

    return Glitches(samples=args.glitch_samples) if args.glitches or args.glitch_samples else None


def add_catalog(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--catalog",
        type=Path,
        metavar="TABLE.csv",
        help="known events, such as GWOSC's table, against which to mark candidates as known or "
        "new and to list those missed",
    )


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="overwrite existing output")


def execute(
    parser: argparse.ArgumentParser,
    run: Callable[[argparse.Namespace], None],
    args: Sequence[str] | None,
) -> None:
    """Parse `args` and call `run`, turning what the user can mend into one line and an exit."""
    options = parser.parse_args(args)
    tune_process()
    try:
        run(options)
    except (InputError, OSError) as error:
        sys.exit(f"{parser.prog}: error: {' '.join(str(error).split())}")
    except MemoryError:  # CuPy's too
        sys.exit(f"{parser.prog}: error: memory ran out; free some, or use fewer --workers")
    except KeyboardInterrupt:
        parser.exit(130, f"{parser.prog}: interrupted\n")
