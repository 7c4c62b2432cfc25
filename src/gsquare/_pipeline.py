"""A shorter way through numba's compiler, for code that allocates nothing.

numba optimises and emits machine code for each function, and again within each of its callers.
Kernels only ever run inside an entry point, so here that alone is optimised and emitted. This uses
numba's private classes, so `_compiler` imports it only under versions that it was tested with.
"""

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
from numba.core import cgutils, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering
from numba.np.arrayobj import load_item, store_item

# These serve closures, array expressions and reference counts, none of which kernels have.
_SKIPPED_PASSES = {
    "annotate_types",
    "dead_branch_prune",
    "find_literally",
    "inline_closure_likes",
    "inline_inlinables",
    "inline_overloads",
    "ir_legalization",
    "nopython_rewrites",
    "with_lifting",
}
# In instructions, as lowered. Inlining longer kernels saves calls, but each copy is optimised anew.
_LONGEST_INLINED = 700


class _Lower(Lower):  # type: ignore[misc]
    """Reads and writes an array's elements without the check for a negative index.

    A kernel may count from the end only with a constant, such as -1.
    """

    def lower_getitem(
        self, result: Any, expression: Any, array: Any, index: Any, *rest: Any
    ) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_getitem(result, expression, array, index, *rest)
        kind = self.typeof(array.name)
        value = load_item(self.context, self.builder, kind, address)
        return self.context.cast(self.builder, value, kind.dtype, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, *rest: Any) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_setitem(array, index, value, *rest)
        kind = self.typeof(array.name)
        return store_item(
            self.context, self.builder, kind, self._cast_var(value, kind.dtype), address
        )

    def _address(self, array: Any, index: Any) -> Any:
        """The address of one element, or None if the index is of another kind."""
        context, builder = self.context, self.builder
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        several = isinstance(index_kind, types.containers.BaseTuple)
        kinds = list(index_kind) if several else [index_kind]
        if not (isinstance(kind, types.Array) and kind.ndim == len(kinds)) or any(
            not isinstance(each, types.Integer) or getattr(each, "literal_value", 0) < 0
            for each in kinds
        ):
            return None
        given = self.loadvar(index.name)
        parts = zip(
            cgutils.unpack_tuple(builder, given) if several else [given], kinds, strict=True
        )
        indices = [context.cast(builder, *part, types.intp) for part in parts]
        model, fields = context.data_model_manager[kind], self.loadvar(array.name)
        data, *axes = (model.get(builder, fields, name) for name in ("data", "shape", "strides"))
        shape, strides = (cgutils.unpack_tuple(builder, each) for each in axes)
        checked = context.enable_boundscheck
        return cgutils.get_item_pointer2(
            context, builder, data, shape, strides, kind.layout, indices, boundscheck=checked
        )


class _Lowering(NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "gsquare_lowering", _Lower


register_pass(mutates_CFG=True, analysis_only=False)(_Lowering)


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A kernel's code as it was lowered, which waits to be linked into an entry point."""

    codegen = SimpleNamespace(set_env=lambda _name, _environment: None)

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            length = sum(len(block.instructions) for block in function.blocks)
            if length > _LONGEST_INLINED and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, _name: str) -> int:
        return 0


class _EntryLibrary(JITCodeLibrary):  # type: ignore[misc]
    """An entry point and a private copy of each kernel that it reaches."""

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        module, reached = self._final_module, list(dict.fromkeys(self._linking_libraries))
        exported = {function.name for function in module.functions if not function.is_declaration}
        for library in reached:  # The list grows as it is read.
            if isinstance(library, _KernelLibrary):
                callees = dict.fromkeys(library._linking_libraries)
                reached += [callee for callee in callees if callee not in reached]
            module.link_in(library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.name not in exported:
                function.linkage = llvm.Linkage.internal  # So its unused arguments can be dropped.
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization, tuning.loop_unrolling = True, False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(module, builder)
        self._finalize_final_module()


class KernelCompiler(Compiler):  # type: ignore[misc]
    library_class: type = _KernelLibrary

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.type_annotation = None
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_Lowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
            if step.name() not in _SKIPPED_PASSES
        ]
        pipeline.finalize()
        return [pipeline]


class EntryCompiler(KernelCompiler):
    library_class = _EntryLibrary


@contextlib.contextmanager
def remembering_types() -> Iterator[None]:
    """Resolve each call's type once. numba otherwise does so on each pass over each function."""
    context, known = cpu_target.typing_context, {}
    resolve = context.resolve_function_type

    def remembered(function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or any(isinstance(argument, slice) for argument in arguments):
            return resolve(function, arguments, keywords)
        key = function, *arguments
        if key not in known:
            known[key] = resolve(function, arguments, keywords)
        return known[key]

    context.resolve_function_type = remembered
    try:
        yield
    finally:
        del context.resolve_function_type
