"""The search without templates, for bursts of any shape that last up to about a second.

`seeds.py` finds excess power in each detector, and `triggers.py` reconstructs the waveform there
from a chirplet and a cluster of pixels. `candidates.py` looks for that waveform in the other
detectors, at zero lag and in the time slides. `model.py` ranks what they share.
"""
