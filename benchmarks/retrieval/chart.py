"""The chart of ranking quality."""

from collections.abc import Mapping
from pathlib import Path


def draw_chart(quality: Mapping[str, Mapping[str, float]], ours: str, file: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 9})
    names, engines = [*quality[ours]], [*quality][::-1]
    figure, panels = plt.subplots(
        1, len(names), sharey=True, squeeze=False, figsize=(9, 2.8), layout="constrained"
    )
    colours = ["#1f6feb" if engine == ours else "#aab2bd" for engine in engines]
    for name, panel in zip(names, panels[0], strict=True):
        scores = [quality[engine].get(name, 0) for engine in engines]
        bars = panel.barh(engines, scores, color=colours)
        panel.bar_label(bars, [f"{s:.3f}" if s else "not run" for s in scores], padding=2)
        panel.set(title=name, xlim=(0, 1.15), xticks=[])
        panel.tick_params(left=False)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("nDCG@10 without a model (higher is better)")
    figure.savefig(file, metadata={"Date": None, "Creator": None} if file.suffix == ".svg" else {})
