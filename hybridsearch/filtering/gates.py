"""What dismisses candidates early."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Gates:
    """They are opened only to measure what they lose."""

    threshold: float = 4.6  # SNR of a coarse peak that is refined
    # A coarse peak beside a likelier one is refined too, if it falls short in log odds by under
    # this many times the root of what its log likelihood has above the threshold.
    rivalry: float = 2.5
    slack: float = 0.0  # added to the ceilings on ln B


DEFAULT_GATES, OPEN_GATES = Gates(), Gates(threshold=3.8, rivalry=10.0, slack=4.0)
