# Isaac Lab ships no types. This tells mypy that a configclass is a dataclass, so that its keywords are checked.
from typing import Any, TypeVar, dataclass_transform

_T = TypeVar("_T")

@dataclass_transform(kw_only_default=True)
def configclass(cls: type[_T]) -> type[_T]: ...
def __getattr__(name: str) -> Any: ...
