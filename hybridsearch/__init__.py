"""A fast, coherent search for compact binary mergers.

Each name is imported when it is first used, so that the commands start quickly.
"""

import importlib
from typing import Any

from hybridsearch.caches import place_compiled_code

__version__ = "0.2.0"

place_compiled_code()

_EXPORTS = {
    "api": "challenge evaluate fetch read_events search search_shard sensitivity simulate train",
    "bank.bank": "Bank",
    "bank.build": "build_bank",
    "bank.imported": "open_bank",
    "bank.settings": "BankSettings",
    "bank.verify": "verify_bank",
    "errors": "InputError",
    "evaluation.distances": "Distances",
    "evaluation.efficiency": "Efficiency",
    "evaluation.injection_set": "InjectionSet",
    "evaluation.recovery": "recovered",
    "evaluation.volume_time": "VolumeTime",
    "physics.burst_populations": "SineGaussians UserWaveforms WhiteNoiseBursts",
    "physics.populations": (
        "LIGHT_BINARIES LogNormalMasses NeutronStarBinaries NeutronStarBlackHoles PowerLawPeak"
    ),
    "pipeline.shards": "merge",
    "report.bilby": "write_bilby",
    "report.candidate": "plot_candidate",
    "report.coinc": "write_coinc write_p_astro",
    "report.efficiency": "efficiency_table plot_efficiency",
    "report.evaluation": "Evaluation",
    "report.events": "summary",
    "report.page": "write_report",
    "report.volume_time": "plot_by_mass plot_volume_time volume_time_table",
    "significance.catalog": "cross_match",
    "significance.events": "SearchResult",
    "simulation.glitches": "Glitches",
    "simulation.injections": "Injections",
    "simulation.strain_files": "write_strain",
    "simulation.waveform_file": "read_waveform",
    "strain.objects": "open_strain",
    "training.noise": "training_noise",
    "workers.journal": "Journal",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
