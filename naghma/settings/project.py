"""`params.yaml`: which studies are run, and with what settings."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from naghma.errors import SettingsError, nearest_name
from naghma.settings.merging import flattened, preset_values, resolve, validated
from naghma.settings.sections import Settings
from naghma.settings.studies import Study

SECTIONS = tuple(name for name in Settings.model_fields if name != "task")
"""The keys of `params.yaml` that hold settings: the seed, and a section for each stage."""

_LEARNING = ("seed", "task", "features", "train_encoder")
READS: dict[str, tuple[str, ...]] = {
    "fetch": ("task", "fetch"),
    "catalog": ("task", "catalog"),
    "features": ("features",),
    "train_encoder": _LEARNING,
    "propagate": (*_LEARNING, "propagate"),
    "train_ssa": (*_LEARNING, "propagate", "train_ssa"),
    "audit": ("seed", "audit"),
    "evaluate": ("evaluate",),
    # It logs them all to MLflow.
    "report": tuple(Settings.model_fields),
}
"""For each stage, the settings that it reads."""

_KEYS = ("run", "preset", *SECTIONS, "studies")
# A study's own folder is `data/<name>`, which DVC empties.
_RESERVED = ("corrections", "downloads", "plan", "supplied")


@dataclass(frozen=True)
class Project:
    """The contents of `params.yaml`. A study is checked when it is asked for, so an unfinished one does no harm."""

    run: list[str]
    preset: str
    sections: dict[str, Any]
    studies: dict[str, Any]

    @classmethod
    def load(cls, path: Path = Path("params.yaml")) -> Self:
        try:
            values = yaml.safe_load(path.read_bytes())
        except yaml.YAMLError as error:
            raise SettingsError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
        if not isinstance(values, dict) or not isinstance(values.get("studies"), dict):
            raise SettingsError(f"{path} needs the key 'studies', with each study under its name")
        for key in values:
            if key not in _KEYS:
                raise SettingsError(f"{path}: unknown key '{key}'; the nearest is '{nearest_name(key, _KEYS)}'")
        if not isinstance(values.get("run"), list):
            raise SettingsError(f"{path}: 'run' must be a list of studies, such as [demo]")
        return cls(
            run=[str(name) for name in values["run"]],
            preset=str(values.get("preset") or ""),
            sections={name: values[name] for name in SECTIONS if name in values},
            studies={str(name): study for name, study in values["studies"].items()},
        )

    def study(self, name: str) -> Study:
        """A study, with the project's preset if it has none of its own."""
        if name not in self.studies:
            raise SettingsError(f"unknown study '{name}'; the nearest is '{nearest_name(name, self.studies)}'")
        if not re.fullmatch(r"\w[\w-]*", name) or name.lower() in _RESERVED:
            rule = f"use letters, digits, - and _, and none of {', '.join(_RESERVED)}"
            raise SettingsError(f"a study cannot be called '{name}'; {rule}")
        study = validated(Study, self.studies[name], within=f"studies.{name}")
        return study.model_copy(update={"preset": study.preset or self.preset})

    def settings(self, name: str) -> Settings:
        """A study's settings. Its own keys win over the preset's, and those over the sections'."""
        study = self.study(name)
        try:
            return resolve(task=study.task, preset=study.preset, sections=self.sections, overrides=_overrides(study))
        except SettingsError as error:
            raise SettingsError(f"{error} (for the study {name})") from None

    def hidden(self, name: str) -> list[str]:
        """A sentence for each key that was changed from its default, but that the study or a preset overrides."""
        study = self.study(name)
        recipe = f"the preset {study.preset}" if study.preset else f"the task {study.task}"
        setters = dict.fromkeys(flattened(preset_values(study.task, study.preset)), recipe)
        setters |= dict.fromkeys(flattened(_overrides(study)), "the study")
        default = flattened(Settings().model_dump(mode="json"))
        used = flattened(self.settings(name).model_dump(mode="json"))
        sentences = [
            f"{key} has no effect on {name}: {setters[key]} sets it to {spelt(used[key])}"
            for key, value in flattened(self.sections).items()
            if key in setters.keys() & used and value not in (default[key], used[key])
        ]
        if self.preset not in ("", study.preset):
            sentences.append(f"preset has no effect on {name}: the study sets it to {study.preset}")
        return sentences


def spelt(value: object) -> str:
    """A value as it is typed in YAML, on one line."""
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=1000).strip()[1:-1]


def _overrides(study: Study) -> dict[str, Any]:
    return study.model_dump(include=set(SECTIONS))
