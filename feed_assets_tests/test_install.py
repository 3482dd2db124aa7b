"""The package works away from the checkout. These install from the package index, so only CI runs them."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.timeout(900)
@pytest.mark.ci_only
def test_a_wheel_and_a_git_url_each_install_and_run_the_demo(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "venv", "clean")
    pip, program = tmp_path / "clean/bin/pip", tmp_path / "clean/bin/feed-assets"
    run(pip, "wheel", "--no-deps", "--wheel-dir", "wheels", ROOT)
    for name, package in {"wheel": next(tmp_path.glob("wheels/*.whl")), "git": f"git+{ROOT.as_uri()}"}.items():
        run(pip, "install", package)
        assert '<Rate currency="USD"' in run(program, "demo", name)
        run(pip, "uninstall", "--yes", "feed-assets")
