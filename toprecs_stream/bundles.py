"""A named bundle of arrays that compiled code receives as one pointer.

A named tuple would be unpacked at every call from Python, and copied at every call between
routines, at seven words an array.
"""

from dataclasses import dataclass
from typing import Any, dataclass_transform

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, unbox
from numba.extending import models as data_models
from numba.extending import register_model as register_data_model
from numba.np.arrayobj import populate_array

_WORD = ir.IntType(64)


class _BundleType(types.Type):
    def __init__(self, name: str, members: dict[str, Any]) -> None:
        self.members = members
        super().__init__(f"{name}({', '.join(f'{n}: {kind}' for n, kind in members.items())})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.name.partition("(")[0], ()


_TYPES: dict[object, _BundleType] = {}


@dataclass_transform(frozen_default=True, eq_default=False)
class Bundle:
    """Subclasses are frozen data classes of flat arrays, records and other bundles.

    Making one takes some microseconds a member, so keep it until one of its arrays is replaced.
    """

    address: int  # of two words for each member: its address and its length
    _numba_type_: _BundleType

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    def __post_init__(self) -> None:
        members = dict(vars(self))
        words = np.array([_words_of(member) for member in members.values()], np.intp)
        key = (
            type(self),
            *(m._numba_type_ if isinstance(m, Bundle) else m.dtype for m in members.values()),
        )
        if key not in _TYPES:
            kinds = {name: numba.typeof(member) for name, member in members.items()}
            _TYPES[key] = _BundleType(type(self).__name__, kinds)
        vars(self).update(_words=words, address=words.ctypes.data, _numba_type_=_TYPES[key])


def _words_of(member: Any) -> tuple[int, int]:
    if isinstance(member, Bundle):
        return member.address, 0
    return np.frombuffer(member, np.uint8).ctypes.data, member.size  # refuses one with gaps


@register_data_model(_BundleType)
class _Pointer(data_models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _BundleType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(_BundleType)
def _from_python(kind: _BundleType, bundle: Any, c: Any) -> Any:
    number = c.pyapi.object_getattr_string(bundle, "address")
    address = c.pyapi.long_as_longlong(number)
    c.pyapi.decref(number)
    return NativeValue(c.builder.inttoptr(address, _WORD.as_pointer()))


@infer_getattr
class _MemberTypes(AttributeTemplate):
    key = _BundleType

    def generic_resolve(self, kind: _BundleType, name: str) -> Any:
        return kind.members.get(name)


@lower_getattr_generic(_BundleType)
def _member(context: Any, builder: Any, kind: _BundleType, words: Any, name: str) -> Any:
    def word(offset: int) -> Any:
        loaded = builder.load(builder.gep(words, [_WORD(2 * [*kind.members].index(name) + offset)]))
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))  # leaves any loop
        return loaded

    member = kind.members[name]
    if not isinstance(member, types.Array):
        return builder.inttoptr(word(0), context.get_value_type(member))
    array = context.make_array(member)(context, builder)
    size = _WORD(context.get_abi_sizeof(context.get_data_type(member.dtype)))
    data = builder.inttoptr(word(0), array.data.type)
    populate_array(array, data, [word(1)], [size], size, None)
    return array._getvalue()
