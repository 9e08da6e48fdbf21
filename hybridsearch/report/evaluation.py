"""An evaluation, kept in its command's output so that the report can be made from that alone."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import h5py

from hybridsearch.evaluation.background import Background
from hybridsearch.evaluation.sensitivity import Sensitivity
from hybridsearch.files import read_hdf
from hybridsearch.report.sensitivity import Comparison
from hybridsearch.simulation.injections import Injections

GROUP = "evaluation"


@dataclass(frozen=True, eq=False)
class Evaluation:
    comparison: Comparison
    injections: Injections

    def append_to(self, path: Path) -> None:
        settings = dict(vars(self.comparison))
        sensitivity = dict(vars(settings.pop("sensitivity")))
        tables = {
            "background": vars(sensitivity.pop("background")),
            "sensitivity": sensitivity,
            "injections": self.injections.columns,
        }
        with h5py.File(path, "a") as file:
            group = file.create_group(GROUP)
            group.attrs["comparison"] = json.dumps(settings)
            group.attrs["static_args"] = json.dumps(dict(self.injections.static_args))
            for name, table in tables.items():
                group.create_group(name).update({k: v for k, v in table.items() if v is not None})

    @classmethod
    def read(cls, path: Path) -> Self:
        with read_hdf(path) as file:
            group = file[GROUP]
            background, sensitivity, injections = (
                {key: item[()] for key, item in group[name].items()}
                for name in ("background", "sensitivity", "injections")
            )
            curve = Sensitivity(**sensitivity, background=Background(**background))
            return cls(
                Comparison(curve, **json.loads(group.attrs["comparison"])),
                Injections(injections, json.loads(group.attrs["static_args"])),
            )
