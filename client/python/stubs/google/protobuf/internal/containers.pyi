from collections.abc import Sequence
from typing import TypeAlias, TypeVar

_T = TypeVar("_T")

RepeatedCompositeFieldContainer: TypeAlias = Sequence[_T]
RepeatedScalarFieldContainer: TypeAlias = Sequence[_T]
