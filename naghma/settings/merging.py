"""How defaults, the sections of `params.yaml`, a preset and a study become the settings of one run."""

from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from naghma.errors import SettingsError, nearest_name
from naghma.settings.presets import DEFAULT_PRESETS, PRESETS
from naghma.settings.sections import Settings

Values = Mapping[str, Any]
Model = TypeVar("Model", bound=BaseModel)


def resolve(
    *, task: str, preset: str = "", sections: Values | None = None, overrides: Values | None = None
) -> Settings:
    """Settings from, in rising order of precedence: the defaults, `sections`, the preset and `overrides`."""
    layers = [sections or {}, preset_values(task, preset), overrides or {}, {"task": task}]
    return validated(Settings, reduce(merged, layers))


def preset_values(task: str, preset: str) -> Values:
    """What a preset sets. No name means the task's own."""
    if task not in DEFAULT_PRESETS:
        raise SettingsError(f"unknown task '{task}'; it is instrument, ensemble or mode")
    if not preset:
        return PRESETS[DEFAULT_PRESETS[task]]
    if preset not in PRESETS:
        raise SettingsError(f"unknown preset '{preset}'; the nearest is '{nearest_name(preset, PRESETS)}'")
    if "features" in PRESETS[preset] or preset in DEFAULT_PRESETS.values():
        return PRESETS[preset]
    # It names no features, so it changes the task's own recipe and does not replace it.
    return merged(preset_values(task, ""), PRESETS[preset])


def own_models(settings: Settings, root: Path) -> dict[str, Path]:
    """The models that `features` names on disk, by the name given. A relative path starts from `root`."""
    # A folder that happens to be called musicnn does not replace the model of that name.
    names = {*settings.features.pretrained, settings.features.panns_checkpoint} - {"", "none", "musicnn"}
    paths = {name: root / Path(name).expanduser() for name in sorted(names)}
    return {name: path for name, path in paths.items() if path.exists()}


def anchored(settings: Settings, root: Path) -> Settings:
    """`settings` with people's own models named by full paths, so that a saved model finds them from any folder."""
    features, paths = settings.features, {name: str(path) for name, path in own_models(settings, root).items()}
    found = {
        "pretrained": tuple(paths.get(name, name) for name in features.pretrained),
        "panns_checkpoint": paths.get(features.panns_checkpoint, features.panns_checkpoint),
    }
    return settings.model_copy(update={"features": features.model_copy(update=found)})


def merged(base: Values, over: Values) -> dict[str, Any]:
    """`base` with `over` laid on it, at every depth."""
    both = {
        key: merged(base[key], value)
        for key, value in over.items()
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
    }
    return {**base, **over, **both}


def validated(model: type[Model], values: object, *, within: str = "") -> Model:
    """`values` as a `model`, or a `SettingsError` of one line that names the key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in (within, *first["loc"]) if part != "")
        message = first["msg"].removeprefix("Value error, ")
        given = "" if first["type"] == "value_error" else f", not {first['input']!r}"
        raise SettingsError(f"{key or 'settings'}: {message[0].lower()}{message[1:]}{given}") from None


def nested(values: Values) -> dict[str, Any]:
    """`{"a.b": 1}` as `{"a": {"b": 1}}`."""
    trees = (reduce(lambda tree, part: {part: tree}, key.split(".")[::-1], value) for key, value in values.items())
    return reduce(merged, trees, {})


def flattened(values: Values, prefix: str = "") -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`key=value` texts, as typed after `--set`, with each value read as YAML."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise SettingsError(f"'{assignment}' is not of the form key=value, such as propagate.alpha=0.8")
        try:
            values[key.strip()] = yaml.safe_load(text) if text.strip() else ""
        except (yaml.YAMLError, ValueError) as error:
            raise SettingsError(f"{key}: '{text}' cannot be read as a value") from error
    return values
