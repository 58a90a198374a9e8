"""manchot compile"""

import json
from typing import Annotated

from manchot.cli.options import AsJson, Whole, option, switch
from manchot.cli.running import command

_JOBS = "simulate, identify, allocate, live, evaluate, gittins, trial or radio"


def compile_ahead(
    job: Annotated[list[str] | None, option(f"Only {_JOBS}; repeat for more.", "NAME")] = None,
    policy: Annotated[
        list[str] | None, option("Only this policy; repeat for more.", "NAME", "--policy", "-p")
    ] = None,
    portable: Annotated[
        bool, switch("For other processors too, as an image needs.", "--portable")
    ] = False,
    processes: Annotated[Whole, option("How many compile at once (every core).", "N")] = None,
    as_json: AsJson = False,
) -> None:
    """Compile the built-in code now, so that no later command has to.

    It is kept in MANCHOT_CACHE_DIR, or else in your cache folder.
    """
    with command():
        from manchot.precompilation.api import precompile

        done = precompile(job, policy, portable=portable, processes=processes, progress=True)
    words = f"Kernels compiled: {done.compiled:,}. {done.folder} holds {done.bytes / 1e6:,.1f} MB."
    print(json.dumps(done._asdict(), default=str) if as_json else words)
