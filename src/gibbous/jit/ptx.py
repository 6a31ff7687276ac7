"""From a finished module to PTX, which NVIDIA's driver compiles for the GPU at hand."""

from __future__ import annotations

import llvmlite.binding as llvm

from gibbous.jit.machine import _llvm_lock
from gibbous.jit.module import Module, compute, declare
from gibbous.jit.values import Value
from gibbous.jit.words import Word

OLDEST_GPU = "sm_70"  # PTX for one generation runs on all later ones

_TRIPLE = "nvptx64-nvidia-cuda"


def _register(name: str) -> Value:
    symbol = f"llvm.nvvm.read.ptx.sreg.{name}.x"
    declare(symbol, "i32", [])
    return Word(Value(compute(f"call i32 @{symbol}()"), "i32")).integer()


def thread_number() -> Value:
    """Among all the threads of a launch."""
    return _register("ctaid") * _register("ntid") + _register("tid")


def thread_count() -> Value:
    return _register("nctaid") * _register("ntid")


def assembly(module: Module) -> str:
    assert not module.tables and not module.work_bytes
    with _llvm_lock:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(cpu=OLDEST_GPU, opt=3)
        parsed = llvm.parse_assembly(module.text())
        parsed.triple, parsed.data_layout = _TRIPLE, str(machine.target_data)
        parsed.verify()
        builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
        builder.getModulePassManager().run(parsed, builder)
        return str(machine.emit_assembly(parsed))
