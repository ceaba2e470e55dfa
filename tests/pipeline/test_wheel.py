import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_the_whole_package_and_nothing_else(tmp_path):
    package = shutil.copytree(ROOT / "naghma", tmp_path / "naghma", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    shutil.copytree(ROOT / "stages", tmp_path / "stages")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    [wheel] = (tmp_path / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {path.relative_to(tmp_path).as_posix() for path in package.rglob("*") if path.is_file()}
