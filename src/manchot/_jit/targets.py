"""The portable target: machine code that one processor compiles for others of its kind."""

from numba.core.registry import cpu_target

# The level x86-64-v3, which most processors made since 2015 have.
_LEVEL_3 = (
    "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,"
    "+ssse3,+xsave"
)


def portable_target(own: tuple[str, ...]) -> tuple[str, str, str] | None:
    """A triple, a processor and its features. None if the target `own` lacks any of those."""
    triple, _, features = own
    if not triple.startswith("x86_64"):
        return triple, "generic", ""
    is_enough = set(_LEVEL_3.split(",")) <= set(features.split(","))
    return (triple, "x86-64-v3", _LEVEL_3) if is_enough else None


def portable_environment() -> dict[str, str] | None:
    """What has a new process compile for that target. None if this one could not run such code."""
    target = portable_target(cpu_target.target_context.codegen().magic_tuple())
    return target and {"NUMBA_CPU_NAME": target[1], "NUMBA_CPU_FEATURES": target[2]}
