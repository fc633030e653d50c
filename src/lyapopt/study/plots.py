"""Plots of training histories."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from lyapopt.study.study import Study

MOST_CURVES = 20
_PANELS = {"loss": "Loss", "energy": "Energy (loss + kinetic)", "step": "Step size"}


def plot_histories(studies: Mapping[str, Study], title: str = "") -> Figure:
    """The first starts of each study, faintly, and in bold the one whose final loss is their median."""
    figure, axes = plt.subplots(1, len(_PANELS), figsize=(13, 4.2), layout="constrained")
    shown = {name: study.histories[:MOST_CURVES] for name, study in studies.items()}
    for axis, (column, label) in zip(axes, _PANELS.items(), strict=True):
        for index, (name, histories) in enumerate(shown.items()):
            typical = sorted(histories, key=lambda history: history.loss[-1])[len(histories) // 2]
            for history in histories:
                axis.plot(history.steps, history[column], color=f"C{index}", alpha=0.15, linewidth=0.8)
            axis.plot(typical.steps, typical[column], color=f"C{index}", label=name)
        negative = any((history[column] < 0).any() for histories in shown.values() for history in histories)
        axis.set_xscale("symlog", linthresh=1, linscale=0.3)
        axis.set(title=label, xlabel="Accepted steps", yscale="linear" if negative else "log", xlim=(0, None))
    axes[0].legend(fontsize="small")
    figure.suptitle(title, parse_math=False)
    return figure
