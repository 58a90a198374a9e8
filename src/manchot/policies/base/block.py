"""The arrays that a policy works on: several runs ("lanes") that advance in step.

A cell is one arm in one lane, numbered arm × lanes + lane. A loop over cells vectorises whether
there are many lanes, as in a simulation, or many arms.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from manchot._jit.compilation import Floats, Integers, Keys, inline
from manchot._jit.pointers import aligned_zeros, round_up, with_pointers
from manchot.context import ContextShape
from manchot.numerics.bits import MASK_WIDTH
from manchot.numerics.streams import Purpose, derive

MAX_LANES = 64
OPEN_CELLS = 128
_MIN_SCRATCH_ROWS = 4
_NOT_FLOATS = {
    "key_halves": np.uint32,
    "lane_keys": np.uint64,
    "pulled": np.int64,
    "open_cells": np.int64,
}


@with_pointers
class Block(NamedTuple):
    arms: int
    lanes: int
    cells: int
    stride: int  # field f of a cell is state[f × stride + cell]
    memory_rows: int
    columns: int
    coded_fields: int  # see `ContextShape`
    codes: int
    # What a policy is given:
    sizes: Integers  # of each array, by its field's place; for the checks on users' code
    arm_numbers: Integers  # each arm's lasting number, though some may be left out of the block
    options: Floats
    table: Floats
    context: Floats  # [lane, column], and then a code for each coded field
    # What it has learnt:
    state: Floats
    memory: Floats  # `memory_rows` values per lane, laid out as the policy likes
    cache: Floats  # what follows from the state; it is never saved, and zeros mean empty
    # One value per cell:
    scores: Floats
    pending: Floats  # pulls whose rewards have not come yet
    key_halves: NDArray[np.uint32]  # low halves, then high ones, as the mixer wants them
    # One value per lane:
    lane_keys: Keys
    pulled: Integers  # a cell: the one just chosen, or the one whose reward has come
    reward: Floats  # in standard units
    propensity: Floats  # the chance that the pull had, under the proportional rule
    # Nothing in these outlives a kernel call:
    open_cells: Integers  # room for OPEN_CELLS, and MASK_WIDTH to spare
    workspace: Floats  # for `Policy.chances`; empty in a simulation
    work: Floats  # as much as the policy asks for
    scratch: Floats  # rows of MAX_LANES


_STATE, _CACHE, _LANE_KEYS = map(Block._fields.index, ["state", "cache", "lane_keys"])


class BlockSpec(NamedTuple):
    """What a policy needs of a block."""

    options: Floats
    table: Floats
    fresh_arm: Floats
    memory_rows: int
    context: ContextShape = ContextShape()
    work_size: int = 0
    cache_rows: int = 0


def new_block(arms: int, lanes: int, block_spec: BlockSpec, workspace: int = 0) -> Block:
    cells, fields = arms * lanes, block_spec.fresh_arm.size
    # The extra line keeps the rows of the state from sharing a cache set.
    stride = round_up(cells, MASK_WIDTH) + 8
    sizes = {
        "context": block_spec.context.width * lanes,
        "work": block_spec.work_size,
        "state": fields * stride,
        "memory": block_spec.memory_rows * lanes,
        "cache": block_spec.cache_rows * lanes,
        "scores": stride,
        "pending": cells,
        "key_halves": cells,
        **dict.fromkeys(["lane_keys", "pulled", "reward", "propensity"], lanes),
        "open_cells": OPEN_CELLS + MASK_WIDTH,
        "workspace": workspace,
        "scratch": max(fields, _MIN_SCRATCH_ROWS) * MAX_LANES,
    }
    arrays: dict[str, Any] = dict(zip(sizes, aligned_zeros(*sizes.values()), strict=True))
    for name, kind in _NOT_FLOATS.items():
        arrays[name] = arrays[name].view(kind)
    arrays |= {
        "options": block_spec.options,
        "table": block_spec.table,
        "arm_numbers": np.arange(arms),
    }
    sizes |= {"table": block_spec.table.size, "arm_numbers": arms, "scores": cells}
    arrays["sizes"] = np.array([sizes.get(name, 0) for name in Block._fields])
    return Block(arms, lanes, cells, stride, block_spec.memory_rows, *block_spec.context, **arrays)


@inline
def narrowed(block: Block, arms: int) -> Block:
    """The first `arms` arms of a block with one lane."""
    return Block(arms, 1, arms, *block[3:])


@inline
def with_cells(block: Block, cells: int, state: Floats, scores: Floats, key_halves: Any) -> Block:
    """A block of other cells, for code that scores each by itself."""
    own: Any = state, block.memory, block.cache, scores, block.pending, key_halves
    return Block(block.arms, block.lanes, cells, *(block[3:_STATE] + own + block[_LANE_KEYS:]))


@inline
def cell_key(block: Block, cell: int) -> np.uint64:
    high = np.uint64(block.key_halves[block.cells + cell]) << np.uint64(32)
    return high | np.uint64(block.key_halves[cell])


@inline
def add_at(per_cell: Floats, cells: Integers, lanes: int, amount: float) -> None:
    for lane in range(lanes):
        per_cell[cells[lane]] += amount


@inline
def forget(block: Block, fresh_arm: Floats) -> None:
    """Make every arm of every lane untried."""
    for field in range(fresh_arm.size):
        for cell in range(block.cells):
            block.state[field * block.stride + cell] = fresh_arm[field]
    for cell in range(block.cells):
        block.pending[cell] = 0
    for place in range(block.memory_rows * block.lanes):
        block.memory[place] = 0
    for place in range(block.sizes[_CACHE]):
        block.cache[place] = 0


@inline
def seed_lanes(block: Block, run_keys: Keys) -> None:
    for lane in range(block.lanes):
        block.lane_keys[lane] = derive(run_keys[lane], Purpose.ARMS.value)
    for arm in range(block.arms):
        for lane in range(block.lanes):
            cell, key = arm * block.lanes + lane, derive(block.lane_keys[lane], arm)
            block.key_halves[cell] = key
            block.key_halves[block.cells + cell] = key >> np.uint64(32)
    for lane in range(block.lanes):
        block.lane_keys[lane] = derive(run_keys[lane], Purpose.CHOICE.value)
