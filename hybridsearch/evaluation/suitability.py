"""Whether a search's stages are meant for the injections that are made."""

from collections.abc import Sequence

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.physics.populations import CosmicPopulation
from hybridsearch.simulation.injections import Injections
from hybridsearch.stages.bank import BankStage
from hybridsearch.stages.interface import TriggerStage

_SLACK = 0.1  # the share of a mass by which it may pass the templates' and still be covered
_NOTABLE, _HOPELESS = 0.1, 0.9  # shares of the mergers that lie beyond the banks
_REMEDY = "--bank broad reaches down to neutron stars, and --bank imbh up to the heaviest mergers"


def refuse_uncovered(stages: Sequence[TriggerStage], population: CosmicPopulation) -> None:
    """Refuse to look for neutron stars with nothing but banks that do not hold them."""
    if not population.neutron_stars or len(_banks(stages)) < len(stages):
        return
    drawn = population.draw(1000, np.random.default_rng(0))
    if _share_beyond(stages, drawn["mass1_source"], drawn["mass2_source"]) > _HOPELESS:
        names = " and ".join(stage.name for stage in stages)
        raise InputError(
            f"the templates of {names} do not cover this population, which has neutron stars; "
            "give --bank broad"
        )


def suitability_notes(stages: Sequence[TriggerStage], injections: Injections) -> list[str]:
    """Return a sentence if the stages are not meant for many of the injections."""
    if injections.are_bursts:
        note = "Only templates of mergers were used; --burst adds the search that is for bursts."
        return [note] if len(_banks(stages)) == len(stages) else []
    if not _banks(stages):
        return []
    share = _share_beyond(stages, injections["mass1"], injections["mass2"])
    note = f"{share:.0%} of the injections have masses beyond every bank; {_REMEDY}."
    return [note] if share > _NOTABLE else []


def _banks(stages: Sequence[TriggerStage]) -> list[BankStage]:
    return [stage for stage in stages if isinstance(stage, BankStage)]


def _share_beyond(stages: Sequence[TriggerStage], mass1: np.ndarray, mass2: np.ndarray) -> float:
    """Return the share of binaries that have, for each bank, a mass outside its templates'."""
    masses = np.sort(np.column_stack([mass1, mass2]))
    is_covered = np.zeros(len(masses), bool)
    for stage in _banks(stages):
        templates = np.sort(stage.bank.binaries[:, :2])
        least, most = (1 - _SLACK) * templates.min(axis=0), (1 + _SLACK) * templates.max(axis=0)
        is_covered |= np.all((least <= masses) & (masses <= most), axis=1)
    return float(1 - is_covered.mean())
