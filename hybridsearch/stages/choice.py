"""From the user's banks and models to trigger stages: which model goes with which bank."""

import os
from collections.abc import Sequence
from pathlib import Path

from hybridsearch.bank.bank import DEFAULT_BANK, bank_path, lineage
from hybridsearch.bank.imported import prepared
from hybridsearch.errors import InputError
from hybridsearch.files import FileNames, listed
from hybridsearch.ranking.model import BURST_MODEL, model_path, shipped_models
from hybridsearch.stages.bank import BankStage, read_bank, read_model
from hybridsearch.stages.burst import BurstStage
from hybridsearch.stages.interface import TriggerStage

_NO_FILE = ("auto", "none")  # what may stand for a model
# Beside a bank, bursts have this prior weight, and so add few to its false alarms.
_BURST_SHARE = 0.3


def trigger_stages(
    bank: FileNames | None = DEFAULT_BANK, model: FileNames | None = "auto", burst: bool = False
) -> tuple[TriggerStage, ...]:
    """Return the `bank_stages`, unless `bank` is None or `none`, and then any stage for bursts."""
    banks = [os.fspath(name) for name in listed("none" if bank is None else bank)]
    models = [os.fspath(name) for name in listed(model or "none")]
    _refuse_model_with_none(models)
    burst_models = [name for name in models if name not in _NO_FILE and _is_for_bursts(name)]
    bank_models = [name for name in models if name not in burst_models]
    if burst_models and not burst:
        raise InputError(f"{burst_models[0]} is a model for bursts; add --burst, or leave it out")
    if len(burst_models) > 1:
        raise InputError("two of the models are for bursts; give one")

    if "none" not in banks:
        stages = bank_stages(banks, bank_models or "auto")
    elif len(banks) > 1:
        raise InputError("--bank none cannot go with a bank; give one or the other")
    elif not burst:
        raise InputError("--bank none leaves nothing to search with; add --burst")
    elif unused := [name for name in bank_models if name not in _NO_FILE]:
        raise InputError(f"{unused[0]} is a bank's model; give that bank, or leave the model out")
    else:
        stages = ()
    if not burst:
        return stages
    _refuse_mixed_scales(stages, with_bursts=True)
    file = None if "none" in models else model_path([*burst_models, BURST_MODEL][0])
    return *stages, BurstStage(file, _modified(file), _BURST_SHARE if stages else 1.0)


def bank_stages(
    bank: FileNames = DEFAULT_BANK, model: FileNames | None = "auto"
) -> tuple[BankStage, ...]:
    """Return a stage for each bank, with the model that was trained with it, if there is one.

    Banks and models are files, or the names of shipped ones. A bank for which no model is given
    gets a shipped one, unless `model` is None or `none`.
    """
    bank_files = [bank_path(os.fspath(name)) for name in listed(bank)]
    if not bank_files:
        raise InputError("the list of banks is empty; give at least one")
    model_names = [os.fspath(name) for name in listed(model or "none")]
    given_models = _given_models(model_names)
    prepared_files = [prepared(file) for file in bank_files]
    lineages = _lineages(prepared_files, given_models)

    stages = []
    for bank_id, (bank_file, prepared_file) in enumerate(
        zip(bank_files, prepared_files, strict=True)
    ):
        shipped = sorted(shipped_models(), key=lambda file: file.stem != bank_file.stem)
        offered = [] if "none" in model_names else [*given_models, *shipped]
        suitable = (file for file in offered if _trained_with(file) == lineages[bank_id])
        model_file = next(suitable, None)
        modified = _modified(prepared_file), _modified(model_file)
        stages.append(BankStage(bank_id, bank_file, prepared_file, model_file, modified))
    _refuse_mixed_scales(stages)
    return tuple(stages)


def _given_models(names: list[str]) -> list[Path]:
    """Return the files of the models that are named, and refuse those that conflict."""
    _refuse_model_with_none(names)
    files = [model_path(name) for name in names if name not in _NO_FILE]
    if len(set(map(_trained_with, files))) < len(files):
        raise InputError("two of the models are for the same bank; give one for each")
    return files


def _refuse_model_with_none(names: list[str]) -> None:
    if "none" in names and set(names) - set(_NO_FILE):
        raise InputError("--model none cannot go with a model; give one or the other")


def _is_for_bursts(model: str) -> bool:
    file = model_path(model)
    return read_model(file, _modified(file)).form == "burst"


def _lineages(bank_files: list[Path], model_files: list[Path]) -> list[str]:
    """Return each bank's `lineage`. Refuse a repeated bank, and a model that suits none."""
    fingerprints = [read_bank(file, _modified(file)).fingerprint for file in bank_files]
    if len(set(fingerprints)) < len(fingerprints):
        raise InputError("two of the banks have the same templates; give each bank once")
    lineages = [lineage(fingerprint) for fingerprint in fingerprints]
    for file in model_files:
        if _trained_with(file) not in lineages:
            raise InputError(
                f"{file} was trained with another bank; train one with "
                "hybrid-train-xgb --bank, or use --model none"
            )
    return lineages


def _refuse_mixed_scales(stages: Sequence[BankStage], with_bursts: bool = False) -> None:
    is_published = {bool(stage.model and stage.model.form == "published") for stage in stages}
    if len(is_published) > 1 or (with_bursts and any(is_published)):
        raise InputError(
            "a model of the published form ranks on a scale of its own; "
            "to search beside another bank or --burst, train it with --form residual"
        )


def _trained_with(model_file: Path) -> str:
    """Return the `lineage` of the bank with which a model was trained."""
    return lineage(read_model(model_file, _modified(model_file)).bank)


def _modified(file: Path | None) -> int:
    return file.stat().st_mtime_ns if file and file.exists() else 0
