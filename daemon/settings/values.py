"""From the text that people type to a setting's type.

YAML scalars stay text until their setting is known, so that `0123` and `no` can be names.
"""

import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import yaml
from msgspec import inspect

_SECONDS = {"": 1, "ms": 0.001} | {
    unit + plural: seconds
    for units, seconds in {
        "s sec second": 1,
        "m min minute": 60,
        "h hr hour": 3600,
        "d day": 86_400,
        "w week": 7 * 86_400,
    }.items()
    for unit in units.split()
    for plural in (("", "s") if len(unit) > 1 else ("",))
}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in {"": 1000, "b": 1000, "i": 1024, "ib": 1024}.items()
}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = {"", "~", "null", "none", "off"}


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [r for r in resolvers if r[0].endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} appears twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(source: bytes | str) -> Any:
    try:
        return yaml.load(source, _TextLoader)
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        problem = re.sub(r" (for the tag )?'[^']{3,}'$", "", str(error.problem))
        raise ValueError(f"line {line}: {problem}{hint}") from None
    except (yaml.YAMLError, RecursionError):
        raise ValueError("this is not YAML text; save it as UTF-8") from None


def seconds(text: str) -> float:
    return _with_unit(text, _SECONDS, "a duration, such as 90s, 15m, 12h or 30d")


def size(text: str) -> int:
    return round(_with_unit(text, _BYTES, "a size, such as 512KiB or 4GiB"))


def _with_unit(text: str, units: Mapping[str, float], wanted: str) -> float:
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)\s*([a-z]*)", text.strip().lower())
    if not match or match[2] not in units:
        raise ValueError(f"expected {wanted}")
    return float(match[1]) * units[match[2]]


def convert(value: Any, kind: Any, with_unit: Any = None) -> Any:
    """`value` as the type `kind`, or a ValueError that says what was expected."""
    info = inspect.type_info(kind)
    options = info.types if isinstance(info, inspect.UnionType) else (info,)
    if isinstance(value, str):
        value = _from_text(value, options, with_unit)
    try:
        result = msgspec.convert(value, kind, strict=False, dec_hook=_to_path)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("Expected", "expected").replace("`$", "`")) from None
    _refuse_unknown(value, result)
    return result


def _from_text(text: str, options: tuple[inspect.Type, ...], with_unit: Any) -> Any:
    word = text.strip().lower()
    kinds = [option for option in options if not isinstance(option, inspect.NoneType)]
    free_text = isinstance(kinds[0], inspect.StrType)
    if len(kinds) < len(options) and word in ({"", "null"} if free_text else _NOTHING):
        return None
    if with_unit:
        return with_unit(text)
    match kinds[0]:
        case inspect.BoolType():
            return _TRUTH.get(word, text)
        case inspect.LiteralType(values=choices):
            for choice in choices:
                if str(choice).lower() == word:
                    return choice
            raise ValueError(f"expected one of {', '.join(map(str, choices))}")
        case inspect.CollectionType() | inspect.TupleType():
            bracketed = word.startswith("[") and word.endswith("]")  # [::1]:9092 is not
            return parse_yaml(text) if bracketed else re.findall(r"[^,\s]+", text)
        case inspect.DictType():
            return parse_yaml(text)
        case inspect.IntType() | inspect.FloatType():
            if "," in word:
                raise ValueError("expected a number with a decimal point, and no comma")
            return re.sub(r"^\.", "0.", word.replace("_", ""))
    return text


def _to_path(kind: type, value: Any) -> Path:
    if not isinstance(value, str) or not value:
        raise ValueError("expected a path")
    return Path(value).expanduser()


def _refuse_unknown(given: Any, result: Any) -> None:
    """msgspec drops the keys that a dataclass lacks, which would hide a misspelling."""
    if is_dataclass(result):
        known = [field.name for field in fields(result)]
        for name in given.keys() - known:
            raise ValueError(f"{name} is unknown here; expected {' or '.join(known)}")
    elif isinstance(result, dict):
        for inner, converted in zip(given.values(), result.values(), strict=True):
            _refuse_unknown(inner, converted)
