"""The finished starts of `train_many` as a part, and their network as the manifest's details."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from lyapopt.core.rule import RULES, Rule
from lyapopt.dense.net import DenseNet
from lyapopt.study.folder import Arrays, Folder
from lyapopt.study.preparation import Preparation
from lyapopt.study.study import Finished, Study, table_columns


def describe(rule: Rule, net: DenseNet, inputs: int, outputs: int, preparation: Preparation) -> dict[str, Any]:
    model = {"net": asdict(net), "inputs": inputs, "outputs": outputs, "preparation": asdict(preparation)}
    return {"method": rule.name, "hyperparameters": asdict(rule)} | model


def load(folder: Folder) -> Study:
    details = folder.manifest["details"]
    if details["method"] not in RULES:
        raise ValueError(f"{folder.path} was trained by {details['method']!r}: first import the module with that rule")
    rule, net = RULES[details["method"]](**details["hyperparameters"]), DenseNet(**details["net"])
    shape = {name: details[name] for name in ("inputs", "outputs")}
    no_params, preparation = np.empty((0, net.size(**shape)), net.dtype), Preparation(**details["preparation"])
    return Study.of(folder.runs(unpack), no_params, rule, net=net, **shape, preparation=preparation)


def pack(done: Mapping[int, Finished]) -> Arrays:
    runs = list(done.values())
    columns = {"start": np.array(list(done))} | table_columns(runs)
    return {
        "table": np.rec.fromarrays(list(columns.values()), [(name, column.dtype) for name, column in columns.items()]),
        "params": np.stack([run.params for run in runs]),
        "history": np.concatenate([run.history for run in runs]),
        "history_rows": np.array([len(run.history) for run in runs]),
        "origin": np.array([run.origin for run in runs], np.uint32),
    }


def unpack(arrays: Arrays) -> dict[int, Finished]:
    names, rows = (arrays["table"].dtype.names or ())[1:], arrays["history"]
    histories = [rows[first:last] for first, last in pairwise([0, *np.cumsum(arrays["history_rows"]).tolist()])]
    runs = zip(arrays["table"].tolist(), arrays["params"], histories, arrays["origin"].tolist(), strict=True)
    return {
        start: Finished(dict(zip(names, cells, strict=True)), params, history, origin)
        for (start, *cells), params, history, origin in runs
    }
