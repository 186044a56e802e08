"""Which estimate cuts a sweep's filler, where that depends on a count of tokens.

The first release cut it by Claude's tokenizer for OpenAI's models too. Cut otherwise, it would fit
neither the recordings nor the baselines of that release. So, for such a model:

1. A sweep that has a file under its plain key goes on as it began.
2. Any other is cut by `o200k_base`, and says so in its key, which later runs know it by.

Example: with `trials/sweep/` on disk nothing changes. Once that and its baselines are deleted, the
trials go to `trials/sweep.o200k/`.
"""

from dataclasses import replace

from pytest_context.counting.models import uses_o200k
from pytest_context.sweeps.experiment import Experiment
from pytest_context.sweeps.runner import SweepServices


def sized(services: SweepServices, key: str) -> tuple[SweepServices, str]:
    """The services that count for the sweep, and the key of its files."""
    if not uses_o200k(services.model or ""):
        return services, key
    if services.observation.folder.has_sweep(key):
        return replace(services, uses_former_estimate=True), key
    return services, f"{key}.o200k"


def filler_tokens(services: SweepServices, experiment: Experiment, length: int) -> int:
    """The size of the first repeat's filler, with no call to a counting API."""
    counter = services.observation.meter.offline_counter(services.model or "")
    return sum(counter.text(each.text)[0] for each in services.filler(experiment, length, 0))
