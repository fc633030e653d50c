"""Open whatever was saved with `out=`."""

import os
from pathlib import Path
from typing import Any

from lyapopt.beta2.finder import saved_report
from lyapopt.study import start_parts, sweep_parts
from lyapopt.study.folder import MANIFEST, Folder
from lyapopt.study.sweep import as_table


def load_study(path: str | os.PathLike[str]) -> Any:
    """The runs finished so far, even while more are being written. Nothing is changed, and no stored code is run.

    Returns what made the folder: a `Study` for `train_many`, a DataFrame for `sweep` and a `Beta2Report` for
    `find_beta2`. A command that keeps several studies gives a dictionary of them, by the name of each one's folder.
    """
    folder = Folder.read(Path(path).expanduser())
    try:
        return _contents(folder)
    except (KeyError, TypeError) as error:
        raise ValueError(
            f"the details in {folder.path / MANIFEST} are damaged ({error!r}): restore the file"
        ) from error


def _contents(folder: Folder) -> Any:
    match folder.manifest["kind"]:
        case "train_many":
            return start_parts.load(folder)
        case "sweep":
            return as_table(folder.runs(sweep_parts.unpack).values()).reset_index(drop=True)
        case "find_beta2":
            return saved_report(folder.runs(sweep_parts.unpack).values(), **folder.manifest["details"])
    return {member.parent.name: load_study(member.parent) for member in sorted(folder.path.glob(f"*/{MANIFEST}"))}
