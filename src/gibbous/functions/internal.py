"""Names that only the Python front end writes. Each has a space, so text cannot spell it."""

from collections.abc import Iterable

FROM_ZERO = "from 0"  # turns an index of Python's into a subscript
IF_POSITIVE = "if positive"  # so that a negative standard deviation is never squared away
CATEGORICAL_FROM_ZERO = "dcat from 0"


def typeable(names: Iterable[str]) -> list[str]:
    return [name for name in names if " " not in name]
