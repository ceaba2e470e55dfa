"""What is written in dvc.yaml, params.yaml and the lock, held to the code. Nothing is run."""

import ast
import configparser
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from naghma.settings import reference
from naghma.settings.merging import flattened
from naghma.settings.project import READS, SECTIONS, Project
from naghma.settings.sections import Settings

ROOT = Path(__file__).parents[2]
STAGES = {
    name: stage.get("do", stage) for name, stage in yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"].items()
}
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@pytest.fixture(scope="module")
def imports():
    """Read from the source, so that an import inside a function counts too."""
    return grimp.build_graph(
        "naghma", "stages", include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )


def code_run_by(stage, imports):
    """The files that a stage imports, less any `__init__.py` that holds only a docstring."""
    modules = {
        name for name in imports.find_upstream_modules(f"stages.{stage}") if name.startswith(("naghma", "stages"))
    }
    paths = {Path(*name.split(".")) for name in {f"stages.{stage}", *modules}}
    files = {path.with_suffix(".py") for path in paths} | {at / "__init__.py" for path in paths for at in path.parents}
    return {file for file in files if (ROOT / file).exists() and len(ast.parse((ROOT / file).read_bytes()).body) > 1}


def listed_code(stage):
    return [Path(dep) for dep in STAGES[stage]["deps"] if dep.startswith(("naghma/", "stages/"))]


def test_every_script_is_a_stage():
    scripts = {path.stem for path in (ROOT / "stages").glob("[!_]*.py")}
    assert scripts == set(STAGES) == {"plan", *READS}


@pytest.mark.parametrize("stage", READS)
def test_a_stage_lists_the_code_that_it_imports_and_no_other(stage, imports):
    files, listed = code_run_by(stage, imports), listed_code(stage)
    assert [str(file) for file in sorted(files) if not any(map(file.is_relative_to, listed))] == []
    assert [str(dep) for dep in listed if not any(file.is_relative_to(dep) for file in files)] == []


@pytest.mark.parametrize("stage", READS)
def test_a_stage_lists_the_package_data_beside_its_code(stage, imports):
    inner = [file for file in code_run_by(stage, imports) if len(file.parts) > 2]
    readers = [file for file in inner if re.search("__file__|PackageLoader", (ROOT / file).read_text())]
    assert [str(file) for file in readers if not any(map(file.parent.is_relative_to, listed_code(stage)))] == []


@pytest.mark.parametrize("stage", READS)
def test_a_stage_watches_its_section_and_its_plan(stage):
    assert stage in STAGES[stage]["params"]
    assert set(STAGES[stage]["params"]) <= {*READS[stage], "preset", "studies.${item}"}
    assert f"data/plan/${{item}}/{stage}.json" in STAGES[stage]["deps"]


def test_the_report_watches_every_key():
    assert set(STAGES["report"]["params"]) == {*SECTIONS, "preset", "studies.${item}"}


def test_only_evaluate_is_given_the_truth():
    assert [stage for stage in READS if "data/${item}/truth" in STAGES[stage]["deps"]] == ["evaluate"]


def test_params_spell_out_every_key():
    # `dvc exp run -S` refuses a key that is not there.
    with_exclusion_mark = flattened(Project.load(ROOT / "params.yaml").sections)
    keys = {*flattened(Settings().model_dump(exclude={"task"})), "features.cluster"}
    assert set(with_exclusion_mark) == keys, "run `make parameters`"


def test_written_params_are_the_defaults_and_keep_the_studies():
    studies = "\nstudies:\n  # A comment.\n  mine: {folder: here}\n"
    text = reference.params_text(f"seed: 5{studies}")
    values = yaml.safe_load(text)
    assert text.endswith(studies)
    assert (values.pop("run"), values.pop("preset")) == (["demo", "demo_modes"], "")
    assert values.pop("studies") == {"mine": {"folder": "here"}}
    assert values["features"].pop("cluster") == ""
    assert values == Settings().model_dump(mode="json", exclude={"task"})


def test_the_parameter_manual_is_current():
    text = reference.manual_text()
    assert (ROOT / "docs" / "parameters.md").read_text() == text, "run `make parameters`"
    assert re.findall(r"^\| (\S+) .*\|  \|$", text, re.MULTILINE) == [], "these keys have no docstring"


def test_every_study_is_valid():
    project = Project.load(ROOT / "params.yaml")
    settings = {name: project.settings(name) for name in project.studies}
    assert set(project.run) <= set(settings)
    assert not settings["demo"].features.has_pretrained
    assert not settings["demo_modes"].features.has_pretrained


def test_dvc_does_not_call_out():
    config = configparser.ConfigParser()
    config.read(ROOT / ".dvc" / "config")
    assert not config.getboolean("core", "analytics")
    assert not config.getboolean("core", "check_update")
    assert config.getboolean("studio", "offline")


def test_the_lock_is_plain_and_fits_the_ranges():
    lines = [line for line in (ROOT / "requirements.lock").read_text().splitlines() if not line.startswith("#")]
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/@]+)?", line)] == []
    pins = dict(line.partition(" ")[0].split("==") for line in lines)
    for wanted in map(Requirement, PYPROJECT["dependencies"] + PYPROJECT["optional-dependencies"]["dev"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, "run `make lock`"


def test_whatever_is_imported_is_declared(imports):
    wanted = PYPROJECT["dependencies"] + PYPROJECT["optional-dependencies"]["dask"]
    declared = {canonicalize_name(Requirement(line).name) for line in wanted}
    owners = packages_distributions()
    others = {name for name in imports.modules if "." not in name} - {"naghma", "stages", *sys.stdlib_module_names}
    assert [name for name in others if declared.isdisjoint(map(canonicalize_name, owners.get(name, [name])))] == []
