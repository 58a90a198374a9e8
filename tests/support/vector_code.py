"""Run as a script: prints, as JSON, the optimised LLVM code of the main loops."""

import json
import math

from manchot._jit.calls import compiled_for
from manchot._jit.signatures import signature
from manchot.engine import binding
from manchot.engine.choice import choose
from manchot.engine.registry import as_policy
from manchot.policies import Family, IndexPolicy
from manchot.policies.base.policy import Setting
from manchot.problems import Bernoulli
from manchot.problems.contract import PAY
from manchot.simulation import fused


class Hopeful(IndexPolicy):
    def index(self, arm, now):
        return arm.mean + math.sqrt(now.log_t / arm.pulls)


class Scalar(IndexPolicy):
    """The same index by Heron's method, whose steps differ in number from arm to arm."""

    def index(self, arm, now):
        square = now.log_t / arm.pulls
        root = square + 1
        while root * root - square > 1e-9:
            root = (root + square / root) / 2
        return arm.mean + root


def code_of(kernel, kinds):
    compiled = compiled_for(kernel, kinds)
    return str(compiled.library.get_function(compiled.fndesc.llvm_func_name))


def scoring_code(policy):
    codes = []
    binding.address_of = lambda kernel, kinds: (
        codes.append(code_of(kernel, kinds)) if kinds == binding.SCORE else 0
    )
    binding.bind(as_policy(policy), Setting(Family.BERNOULLI, 10, 1000))
    return codes[0]


def fused_code(policy):
    steps = binding.bind(as_policy(policy), Setting(Family.BERNOULLI, 10, 1000), True).steps
    fused.address_of = code_of
    return fused.fused_loop(steps, Bernoulli([0.5, 0.5]).pay_kernel(), False)


if __name__ == "__main__":
    policies = {"ucb1": "ucb1", "thompson": "thompson", "own": Hopeful(), "scalar": Scalar()}
    codes = {name: scoring_code(policy) for name, policy in policies.items()}
    codes["choose"] = code_of(choose, signature(binding.BLOCK, int, float, bool))
    codes["pay"] = code_of(Bernoulli([0.5, 0.5]).pay_kernel(), PAY)
    codes["fused"] = fused_code("ucb1")
    codes["screened"] = fused_code("thompson")
    print(json.dumps(codes))
