"""Reads settings from a file, the environment and `--set`, and refuses wrong ones by name."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_type_hints

from ..errors import ToprecsError
from . import values
from .schema import DURATIONS, RENAMED, SECRETS, SIZES, Settings

_PREFIX = "TOPRECS_"
_Stated = tuple[str, Any, str]  # a setting's name, its value, and where it was stated


def _members(section: Any, prefix: str) -> Iterator[tuple[str, str, Any]]:
    """Each field of a section: its own name, the name that people use, and its type."""
    types = get_type_hints(section, include_extras=True)
    for field in fields(section):
        if field.init and field.name != "given":
            path = prefix + field.name
            yield field.name, RENAMED.get(path, path), types[field.name]


def _leaves(section: Any = Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for _, name, kind in _members(section, prefix):
        yield from _leaves(kind, name + ".") if is_dataclass(kind) else [(name, kind)]


#: The type of every setting, by name.
KNOWN = dict(_leaves())


def load_settings(
    config: Path | None = None,
    overrides: Iterable[str] | None = None,
    environment: Mapping[str, str] = os.environ,
) -> Settings:
    """The settings. `overrides` are `name=value` texts, as given to `--set`."""
    stated = [
        *(_from_file(config) if config else ()),
        *_from_environment(environment),
        *map(_from_override, overrides or ()),
    ]
    chosen = {name: _convert(name, value, where) for name, value, where in stated}
    try:
        return _build(Settings, "", chosen, given=frozenset(chosen))
    except ValueError as error:
        raise ToprecsError(str(error)) from None


def _build(section: Any, prefix: str, chosen: dict[str, Any], **arguments: Any) -> Any:
    names = {}
    for field, name, kind in _members(section, prefix):
        names[field] = name
        if is_dataclass(kind):
            arguments[field] = _build(kind, name + ".", chosen)
        elif name in chosen:
            arguments[field] = chosen[name]
    try:
        return section(**arguments)
    except ValueError as error:
        # The engine starts its message with its own name for the setting.
        first, space, rest = str(error).partition(" ")
        field = first.rstrip(":")
        raise ValueError(first.replace(field, names.get(field, field)) + space + rest) from None


def _convert(name: str, value: Any, where: str) -> Any:
    unit = values.seconds if name in DURATIONS else values.size if name in SIZES else None
    try:
        return values.convert(value, KNOWN[name], unit)
    except ValueError as error:
        shown = f" = {value:.60}" if isinstance(value, str) and name not in SECRETS else ""
        raise ToprecsError(f"{where}: {name}{shown}: {error}") from None


def _from_file(path: Path) -> list[_Stated]:
    try:
        tree = values.parse_yaml(path.read_bytes())
    except ValueError as error:
        raise ToprecsError(f"{path}: {error}") from None
    stated = list(_flatten(tree, "", str(path)))
    names = [name for name, _, _ in stated]
    for name in names:
        if names.count(name) > 1:
            raise ToprecsError(f"{path}: {name} appears twice; keep one")
    return stated


def _flatten(node: Any, name: str, where: str) -> Iterator[_Stated]:
    if name in KNOWN:
        yield name, node, where
    elif name and not any(known.startswith(name + ".") for known in KNOWN):
        raise _unknown(name, KNOWN, where)
    elif isinstance(node, dict):
        for key, inner in node.items():
            yield from _flatten(inner, _spelled(f"{name}.{key}" if name else str(key)), where)
    elif node is not None:  # a section whose lines are all comments is None
        raise ToprecsError(f"{where}: {name or 'the file'} should hold `name: value` lines")


def _from_environment(environment: Mapping[str, str]) -> Iterator[_Stated]:
    variables = {_PREFIX + name.upper().replace(".", "_"): name for name in KNOWN}
    sections = tuple({f"{_PREFIX}{name.split('.')[0].upper()}_" for name in KNOWN})
    for variable, value in environment.items():
        plain = variable.replace("__", "_")
        if plain in variables:
            yield variables[plain], value, variable
        # Others share the prefix (Kubernetes sets TOPRECS_PORT for a service of that name).
        elif plain.startswith(sections) or (
            plain.startswith(_PREFIX) and get_close_matches(plain, variables, cutoff=0.9)
        ):
            raise _unknown(variable, variables, "environment")


def _from_override(text: str) -> _Stated:
    name, equals, value = text.partition("=")
    name = _spelled(name)
    if name not in KNOWN:
        raise _unknown(name, KNOWN, "--set")
    if not equals:
        raise ToprecsError(f"--set {name}: give a value, as in {name}=VALUE")
    if name in SECRETS:
        raise ToprecsError(f"--set {name}: other users can read a command line; use {name}_file")
    return name, value, "--set"


def _spelled(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _unknown(name: str, known: Iterable[str], where: str) -> ToprecsError:
    known = list(known)
    sections = sorted({other.rpartition(".")[0] for other in known} - {""})
    moved = [other for other in known if other.endswith("." + name.rpartition(".")[2])]
    close = get_close_matches(name, moved, 1, 0) or get_close_matches(name, known + sections, 1)
    hint = f"did you mean {close[0]}?" if close else "docs/configuration.md lists them all"
    return ToprecsError(f"{where}: there is no setting {name:.80}; {hint}")
