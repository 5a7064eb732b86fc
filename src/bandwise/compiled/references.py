"""Handing a NamedTuple of many arrays to the parts of a kernel as one pointer.

Numba otherwise passes every word of every array as an argument of its own, and each part is that much slower to
compile. Once the parts are inlined the machine code is alike.
"""

from typing import TYPE_CHECKING, Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class _Reference(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target})")


class _Pointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.target).get_value_type().as_pointer())


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        return dict(zip(reference.target.fields, reference.target.types, strict=True)).get(name)


def _load_field(_context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, reference.target.fields.index(name)))


def _type_reference(_context: Any, target: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return _Reference(target)(target), emit


register_model(_Reference)(_Pointer)
infer_getattr(_Fields)
lower_getattr_generic(_Reference)(_load_field)

if TYPE_CHECKING:

    def by_reference[T](fields: T) -> T:
        """A stand-in with the same fields, good until the calling kernel returns. For compiled code only."""

else:
    by_reference = intrinsic(_type_reference)
