"""The thesis's probes (chapters 4 to 6): other ways to ask whether two columns interact.

The seven probes share one signature, ``probe(data, target, *, pairs=None, **options)``.

- `data`, `target` and `pairs` are as in `analyze`. By default every pair is scored.
- The options are ``ignore``, ``nominal``, ``numeric``, ``special``, ``bins``, ``max_levels`` and
  ``frequency``, as in `analyze`, and the few that a probe names itself. A gap is a level of its own.
- The result is a frame of ``a``, ``b`` and ``score``, highest score first. Higher is stronger.
"""

from interplay.probes._comparison import agreement, plot_comparison
from interplay.probes._induction import minimal_complexity, minimal_error
from interplay.probes._pair_tables import (
    cochran_mantel_haenszel,
    conditional_information,
    gain_by_trigger,
    gain_by_value,
    interaction_gain,
    semi_naive_bayes,
)
from interplay.probes._wrappers import complementarity, pragmatic_test, quality_gain

__all__ = [
    "agreement",
    "cochran_mantel_haenszel",
    "complementarity",
    "conditional_information",
    "gain_by_trigger",
    "gain_by_value",
    "interaction_gain",
    "minimal_complexity",
    "minimal_error",
    "plot_comparison",
    "pragmatic_test",
    "quality_gain",
    "semi_naive_bayes",
]
