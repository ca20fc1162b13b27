"""`bellproof check`: exit codes, formats, and submissions that misbehave."""

import json
import subprocess
import sys

import pytest

from bellproof.cli import main

pytestmark = pytest.mark.slow

RIGHT = "def update(mean, x, n):\n    print('chatter')\n    return mean + (x - mean) / n\n"
WRONG = "def update(mean, x, n):\n    return mean + 0.1 * (x - mean)\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(source, *options, target="work.py:update", specification="incremental_mean"):
        (tmp_path / "work.py").write_bytes(source.encode())
        status = main(["check", target, specification, *options])
        return status, *capsys.readouterr()

    return run


def test_a_refutation_exits_1_with_json_and_lines_that_run(run):
    status, out, _ = run(WRONG, "--format", "json")
    report = json.loads(out)
    assert (status, report["verdict"], report["ok"]) == (1, "refuted", False)
    assert report["counterexample"]["inputs"] == {"mean": 0, "x": 1, "n": 1}
    pasted = subprocess.run(
        [sys.executable, "-c", report["counterexample"]["code"]], capture_output=True, text=True
    )
    assert pasted.stdout == "0.1\n"


def test_a_pass_exits_0_and_the_submissions_output_is_dropped(run, tmp_path):
    saved_on_windows = "\ufeff" + RIGHT.replace("\n", "\r\n")
    status, out, err = run(saved_on_windows, "--format", "json", target="work:update")
    assert (status, json.loads(out)["ok"], err) == (0, True, "")
    assert [path.name for path in tmp_path.iterdir()] == ["work.py"]


@pytest.mark.parametrize(
    ("source", "verdict", "words"),
    [
        ("import os\ndef update(*_): os._exit(0)", "refuted", "ended the process with status 0"),
        ("def update(*_):\n    while True: pass", "refuted", "did not return within 0.2 s"),
        ("def update(*_): return sum(range(10**15))", "refuted", "did not return within 0.2 s"),
        ("import sys\nsys.exit(0)", "undecided", "on being imported, it raised SystemExit"),
        ("def update(:", "undecided", "SyntaxError"),
        ("import time\ntime.sleep(100)", "undecided", "on being imported, it did not return"),
    ],
)
def test_a_submission_that_misbehaves_gets_a_verdict(run, source, verdict, words):
    status, out, _ = run(source, "--timeout", "0.2", "--format", "json")
    assert (status, json.loads(out)["verdict"]) == (1, verdict)
    assert words in json.loads(out)["summary"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "work.py"}, "Give a function"),
        ({"target": "absent.py:update"}, "no file absent.py"),
        ({"target": "work.py:absent"}, "has no absent"),
        ({"specification": "epsilon_greedy"}, "needs sense"),
    ],
)
def test_bad_usage_exits_2_with_one_message(run, options, words):
    status, out, err = run(RIGHT, **options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert words in err


def test_list_shows_arguments_and_conventions(capsys):
    assert main(["check", "--list"]) == 0
    out = capsys.readouterr().out
    assert "lqr_gain(A, B, Q, R) -> K" in out
    assert "--convention positive_feedback" in out
