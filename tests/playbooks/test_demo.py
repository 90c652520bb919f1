import subprocess
import sys

from lab.paths import CHECKOUT


def test_the_demo_shows_what_the_readme_says(in_sandbox):
    done = subprocess.run([sys.executable, "-m", "lab", "demo"], cwd=CHECKOUT, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    quoted = (CHECKOUT / "README.md").read_text().partition("```text\n")[2].partition("```")[0].splitlines()
    assert "12 of 12 connections opened" in quoted
    assert [line for line in quoted if line not in done.stdout and line != "..."] == []
