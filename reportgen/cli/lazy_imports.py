"""Proxy modules that defer a library's slow imports.

The library keeps its reference to the proxy, which imports the real module on first use.
"""

import contextlib
import sys
import warnings
from collections.abc import Iterator, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

_installed_proxies: list[str] = []


@contextlib.contextmanager
def defer_imports(module_names: Sequence[str]) -> Iterator[None]:
    """Replace the not yet imported `module_names` with proxies for the duration of the block.

    An exception in the block becomes a warning, and the library is imported normally later.
    """
    packages = {name: import_module(name.rpartition(".")[0]) for name in module_names}
    for name, package in packages.items():
        if name not in sys.modules:
            sys.modules[name] = _ModuleProxy(name)
            setattr(package, name.rpartition(".")[2], sys.modules[name])
            _installed_proxies.append(name)
    try:
        yield
    except Exception as error:
        message = f"Deferring imports failed, so this run starts more slowly: {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    finally:
        _uninstall_proxies()


class _ModuleProxy(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if self.__name__ not in _installed_proxies:
            return getattr(import_module(self.__name__), name)
        if name.startswith("__"):
            raise AttributeError(name)
        return _AttributeProxy(self.__name__, name)


class _AttributeProxy:
    """The object that `from module import name` returns for a proxy module."""

    def __init__(self, module: str, name: str) -> None:
        self._target = module, name

    def __getattr__(self, name: str) -> Any:
        return getattr(_resolve_attribute(*self._target), name)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return _resolve_attribute(*self._target)(*arguments, **options)

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (_resolve_attribute(*self._target),)

    def __reduce__(self) -> tuple[Any, ...]:
        return _resolve_attribute, self._target


def _resolve_attribute(module: str, name: str) -> Any:
    _uninstall_proxies()  # the real module may need any of the others
    return getattr(import_module(module), name)


def _uninstall_proxies() -> None:
    while _installed_proxies:
        name = _installed_proxies.pop()
        parent, _, child = name.rpartition(".")
        del sys.modules[name]
        delattr(sys.modules[parent], child)
