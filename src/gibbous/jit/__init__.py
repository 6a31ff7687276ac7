"""Staged values and control flow over llvmlite: Python that writes machine code."""

from gibbous.jit.control import block, every, loop, total, when
from gibbous.jit.functions import Subroutine, call_at, entry_point
from gibbous.jit.machine import Compiled
from gibbous.jit.memory import INT8, INT32, Cell, Pointer, ambient, scratch, shared_scratch, table
from gibbous.jit.module import Module
from gibbous.jit.values import (
    BOOL,
    FLOAT,
    INT,
    Operand,
    Value,
    at_least,
    at_most,
    lanes_of,
    pack,
    stage,
    where,
)

__all__ = [
    "BOOL",
    "FLOAT",
    "INT",
    "INT8",
    "INT32",
    "Cell",
    "Compiled",
    "Module",
    "Operand",
    "Pointer",
    "Subroutine",
    "Value",
    "ambient",
    "at_least",
    "at_most",
    "block",
    "call_at",
    "entry_point",
    "every",
    "lanes_of",
    "loop",
    "pack",
    "scratch",
    "shared_scratch",
    "stage",
    "table",
    "total",
    "when",
    "where",
]
