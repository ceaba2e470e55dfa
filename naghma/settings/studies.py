"""What a study is: its sources, its task, the published figures it is set beside, and its own parameters."""

from collections import Counter
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from naghma.settings.base import Section

SourceName = Literal[
    "archive",
    "audioset",
    "compmusic_carnatic",
    "compmusic_hindustani",
    "demo_instruments",
    "demo_modes",
    "fsd50k",
    "irmas",
    "irmas_test",
    "nava",
    "nava_dastgah",
    "otmm_makam",
    "pcid",
    "pim",
    "saraga_carnatic",
    "saraga_hindustani",
    "tabla_solo",
    "tinysol",
    "zenodo",
]

SUPPLIED = {
    "archive": "data/supplied/archive",
    "audioset": "data/supplied/audioset",
    "nava": "data/supplied/nava",
    "nava_dastgah": "data/supplied/nava",
    "tabla_solo": "data/supplied/tabla_solo",
}
"""The sources that people supply themselves, and where each is looked for unless `folder` says otherwise."""

_OWNERS = {
    "folder": set(SUPPLIED),
    "labels": {"archive", "pim"},
    "truth": {"archive"},
    "record": {"zenodo"},
    "seed": {"demo_instruments", "demo_modes"},
    "group_pattern": {"nava", "nava_dastgah", "pcid", "zenodo"},
}


class Fetch(Section):
    """How public datasets are downloaded."""

    downloads: str = "data/downloads"
    """A folder of files downloaded by hand, under their Zenodo names. They are checked and used where they lie."""
    retries: int = Field(default=4, ge=0)
    """Further attempts after a download breaks off, arrives damaged or is turned away by the rate limit."""
    pause_s: float = Field(default=10.0, ge=0)
    """Wait before the first retry. It doubles with each one."""


class Source(Section):
    """One dataset or archive in a study. A bare name stands for a source with no options."""

    name: SourceName
    """Which dataset this is; `archive` is a folder of your own."""
    alias: str = Field(default="", pattern=r"^[\w-]*$")
    """What the tables call this source, if not its name. Needed when a study has two of a kind."""
    role: Literal["own", "train", "test", "unlabelled"] = "own"
    """`own` keeps the dataset's split; `train` and `test` put all of it on one side; `unlabelled` hides its labels."""
    optional: bool = False
    """Go on without this source, and say so, if it has not been supplied or its record is restricted."""
    parts: tuple[Literal["train", "dev", "test"], ...] = ()
    """Keep only these official parts. Empty keeps all. `dev` is trained on, since validation sets are drawn here."""
    classes: tuple[str, ...] = ()
    """Keep only these classes, as the source names them. Empty keeps all."""
    class_map: dict[str, str] = Field(default_factory=dict)
    """New names for classes, so that several sources share one vocabulary."""
    per_class: int = Field(default=0, ge=0)
    """At most this many recordings of a class in each part; for a demo, how many are rendered. 0 sets no limit."""
    folder: str = ""
    """Where a supplied source is, absolute or relative to the project. By default `data/supplied/<name>`."""
    labels: str = ""
    """An archive's label table (without one, subfolders name the classes), or PIM's `Metadata.csv`."""
    truth: str = ""
    """An archive's checked labels (`file,label`), which only evaluation sees."""
    record: int = Field(default=0, ge=0)
    """For `zenodo`: the number of a record that is laid out as class folders."""
    seed: int = Field(default=0, ge=0)
    """For a demo: which recordings are rendered. It is apart from the run's seed, so that runs share their data."""
    group_pattern: str = ""
    """A regular expression whose one group finds the performer in a file's name."""

    @model_validator(mode="after")
    def _refuse_idle_options(self) -> Self:
        for option, owners in _OWNERS.items():
            if getattr(self, option) and self.name not in owners:
                raise ValueError(f"'{option}' is not an option of {self.name}, only of {', '.join(sorted(owners))}")
        if self.name == "zenodo" and not self.record:
            raise ValueError("the source zenodo needs 'record', the number in the record's address")
        return self

    @property
    def called(self) -> str:
        """The source's name in tables, and the prefix of its files in a study of several sources."""
        return self.alias or self.name

    def own_paths(self, root: Path) -> dict[str, Path]:
        """Whichever of `folder`, `labels` and `truth` this source reads, resolved against `root`."""
        named = {"folder": self.folder or SUPPLIED.get(self.name), "labels": self.labels, "truth": self.truth}
        return {option: root / Path(path).expanduser() for option, path in named.items() if path}


class Figure(Section):
    """A published result."""

    name: str
    """What was measured."""
    value: float = Field(ge=0, le=1)
    """The result, from 0 to 1."""
    source: str
    """Where it was published."""
    metric: str = ""
    """The key of our figure that it stands beside. Empty if we measure nothing like it."""


class Study(Section):
    """The value of `studies.<name>`: a set of sources, a task and an evaluation protocol."""

    folder: str = ""
    """An archive of your own, absolute or relative to the project. It is read where it lies."""
    labels: str = ""
    """That archive's label table. Without one, subfolders name the classes."""
    truth: str = ""
    """That archive's checked labels (`file,label`), which only evaluation sees."""
    task: Literal["instrument", "ensemble", "mode"] = "instrument"
    """`instrument` gives one label of timbre, `ensemble` every instrument that plays, and `mode` a raga or the like."""
    preset: str = ""
    """A paper's recipe, in place of the default one."""
    sources: tuple[Source, ...] = ()
    """Public or supplied datasets, alone or beside `folder`."""
    published: tuple[Figure, ...] = ()
    """Figures that the report sets beside ours."""
    protocol: str = ""
    """Where our protocol differs from that of the published figures."""
    catalog: dict[str, Any] = Field(default_factory=dict)
    """Overrides of the `catalog` section."""
    features: dict[str, Any] = Field(default_factory=dict)
    """Overrides of the `features` section."""
    train_encoder: dict[str, Any] = Field(default_factory=dict)
    """Overrides of the `train_encoder` section."""
    propagate: dict[str, Any] = Field(default_factory=dict)
    """Overrides of the `propagate` section."""
    train_ssa: dict[str, Any] = Field(default_factory=dict)
    """Overrides of the `train_ssa` section."""
    audit: dict[str, Any] = Field(default_factory=dict)
    """Overrides of the `audit` section."""
    evaluate: dict[str, Any] = Field(default_factory=dict)
    """Overrides of the `evaluate` section."""
    report: dict[str, Any] = Field(default_factory=dict)
    """Overrides of the `report` section."""

    @field_validator("sources", mode="before")
    @classmethod
    def _expand_bare_names(cls, sources: Any) -> Any:
        if not isinstance(sources, list | tuple):
            return sources
        return [{"name": source} if isinstance(source, str) else source for source in sources]

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if (self.labels or self.truth) and not self.folder:
            raise ValueError("'labels' and 'truth' describe the archive in 'folder', which is not set")
        if not self.all_sources:
            raise ValueError("a study needs a 'folder' or some 'sources'")
        called, count = Counter(source.called for source in self.all_sources).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} sources are called '{called}'; tell them apart with 'alias'")
        return self

    @property
    def all_sources(self) -> tuple[Source, ...]:
        """`sources`, after the study's own archive if it has one."""
        if not self.folder:
            return self.sources
        return (Source(name="archive", folder=self.folder, labels=self.labels, truth=self.truth), *self.sources)
