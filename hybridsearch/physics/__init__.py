"""Facts that several stages need: detectors, waveforms, noise curves, populations."""
