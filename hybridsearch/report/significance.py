"""What a search's rates and probabilities rest on, in words."""

import numpy as np

from hybridsearch.significance.events import SearchResult

_FEW = 3  # mergers; with fewer, their rate is mostly the prior's


def probability(p_astro: float) -> str:
    return "-" if np.isnan(p_astro) else "> 0.99" if p_astro > 0.99 else f"{p_astro:.2f}"


def significance_notes(result: SearchResult) -> list[str]:
    events, notes = result.events, []
    if removed := int(events["confident"].sum()):
        notes.append(
            f"FAR is far_exclusive: {removed:,} confident event{'s' * (removed > 1)} "
            "left the slides of quieter ones."
        )
    if unknown := result.settings["no_p_astro"]:
        notes.append(f"No p_astro: {unknown}.")
    elif len(events["time"]):
        mergers = events["p_astro"].sum()
        doubt = "; with so few, it leans on the prior for their rate" * bool(mergers < _FEW)
        notes.append(f"p_astro adds up to {mergers:,.1f} mergers{doubt}.")
    return notes
