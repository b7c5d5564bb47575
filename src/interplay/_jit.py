"""The one way that kernels are compiled.

Python calls a *kernel*, whose machine code is kept on disk. Only kernels call a *subroutine*. Numba would
optimise each of those and make machine code of it, and then do so again within every caller, which doubles
the wait of a first run. So they are handed to the kernel as they were translated.
"""

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import compiler
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from interplay._errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

_offered: set[Any] = set()


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the machine code on disk."""
    return cast(Function, _kernel(function, allocates=True))


def tight_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references, at an atomic operation a slice."""
    return cast(Function, _kernel(function, allocates=False))


def subroutine(function: Function) -> Function:
    """A function that only kernels call, and that allocates nothing."""
    _offer_subroutine(function, is_inlined=False)
    return function


def inlined(function: Function) -> Function:
    """A subroutine of an inner loop."""
    _offer_subroutine(function, is_inlined=True)
    return function


def offer(
    function: Any, result: Callable[..., Any], lower: Callable[..., Any], *accepted: tuple[Any, ...]
) -> None:
    """Let kernels call a function. `result` gives its type from the arguments', or else None."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            plain = [types.unliteral(argument) for argument in arguments]
            kind = result(*plain)
            return None if kind is None else kind(*plain)

    infer_global(function, types.Function(Template))
    for kinds in accepted or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *kinds)(lower)
    _offered.add(function)


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module do all of this again."""
        module.data_layout = self._final_module.data_layout


class _SubroutineLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _library: None, *others: Any) -> None:
        library = _KernelLibrary(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *others)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def compile(self, signature: Any) -> Any:
        """Compiling makes so many objects that looking for garbage among them would take a sixth of it."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return super().__call__(*arguments, **keywords)
        except SystemError as error:  # Numba overlooks a Ctrl-C that arrives as it hands back arrays.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            raise cause or error from None


def _refuse(*_arguments: Any) -> None:
    raise InputError("NUMBA_DISABLE_JIT is set, but interplay's kernels run only when compiled. Unset it.")


def _kernel(function: Any, *, allocates: bool) -> Any:
    if numba.config.DISABLE_JIT:
        return _refuse
    compiled = numba.njit(
        nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates, pipeline_class=_KernelCompiler
    )(function)
    compiled.__class__ = _Kernel
    with suppress(RuntimeError):  # No folder is writable: compile again in each process.
        compiled._cache = _Cache(function)
    return compiled


def _offer_subroutine(function: Any, *, is_inlined: bool) -> None:
    @cache
    def translated(*arguments: Any) -> Any:
        flags, target = compiler.Flags(), cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model, flags.nrt, flags.forceinline = "numpy", False, is_inlined
        library = _SubroutineLibrary(target.codegen(), function.__qualname__)
        return compiler.compile_extra(
            target.typing_context, target, function, arguments, None, flags, {}, library
        )

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        callee = translated(*signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, callee.signature, arguments)

    offer(function, lambda *arguments: translated(*arguments).signature.return_type, lower)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba notices changes to a kernel's own file only. This heeds those of all that it could call."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A damaged file can fail in any way. Forget it, and compile again.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):  # A full disk costs only the next run's time.
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        files, waiting = {__file__}, [self._py_func]
        while waiting:
            function = waiting.pop()
            if function.__code__.co_filename not in files:
                files.add(function.__code__.co_filename)
                known = list(function.__globals__.values())
                waiting += [own for own in known if isinstance(own, FunctionType) and own in _offered]
        digests = sorted(sha256(Path(name).read_bytes()).digest() for name in files)
        return *super()._index_key(signature, codegen), *digests
