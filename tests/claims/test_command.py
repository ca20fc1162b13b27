"""`bellproof verify`, on its own claims and on a user's file, and the same file under pytest."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bellproof.checks.properties import all_properties
from bellproof.checks.report import Counterexample, Report
from bellproof.derivations import Verdict
from bellproof.derivations.claims.catalogue import TOPICS, claims_of
from bellproof.report import selection

pytestmark = pytest.mark.slow

NAMED = ["softmax-log-gradient", "baseline-invariance", "incremental-mean", "bellman-q-v"]
TRUE = 'square = Claim("square", "A square", (a + b) ** 2, equals(a**2 + 2 * a * b + b**2, "expand"))\n'
FALSE = 'Claim("dream", "A dream", (a + b) ** 2, equals(a**2 + b**2, "wish"))\n'


def test_json_for_the_named_identities(command):
    status, out, err = command(*NAMED, "--claims-only", "--format", "json")
    results = json.loads(out)["results"]
    assert (status, err) == (0, "")
    assert [(r["id"], r["verdict"]) for r in results] == [(id, "proved") for id in NAMED]
    assert all(len(r["steps"]) >= 4 and all(step["reason"] for step in r["steps"][1:]) for r in results)
    assert all(r["near_misses"][0]["counterexample"]["values"] for r in results)
    assert [lemma["id"] for lemma in results[1]["lemmas"]] == ["policy-gradient", "zero-mean-score"]


def test_an_id_is_shown_in_full_with_its_properties(command):
    status, out, _ = command("Incremental-Mean")
    assert status == 0
    assert "[take the last sample out of the sum]" in out
    assert "✓ tested" in out
    assert "All is as claimed." in out


def test_properties_belong_to_claims_and_ids_are_distinct():
    homes = {claim.id: topic for topic in TOPICS for claim in claims_of(topic)}
    for test in all_properties():
        assert test.claim in homes
        assert test.topic in TOPICS
        assert test.id not in homes


def test_selection():
    assert {c.id for c in selection.select(["kalman"]).claims} < {
        c.id for c in selection.select(["lq"]).claims
    }
    twice = selection.select(["pomdp", "belief-update", "pomdp"])
    assert list(twice.claims) == claims_of("pomdp")
    assert twice.properties.keys() == {p.id for p in all_properties() if p.topic == "pomdp"}
    one = all_properties()[0].id
    assert (selection.select([one]).claims, list(selection.select([one]).properties)) == ({}, [one])
    assert len(selection.select([]).properties) == len(all_properties())


def test_a_wrong_name_gets_suggestions(command):
    status, out, err = command("softmax-log-gradeint")
    assert (status, out) == (2, "")
    assert "Did you mean softmax-log-gradient" in err


def test_listing_runs_nothing(command, write):
    status, out, _ = command(write(FALSE), "--list", "--format", "json")
    assert (status, [row["id"] for row in json.loads(out)["results"]]) == (0, ["dream"])


@pytest.mark.parametrize("format", ["text", "json", "markdown", "latex"])
def test_a_failing_property_shows_its_counterexample(command, monkeypatch, format):
    found = Counterexample({"mean": 12345.0}, 1.0, -1.0, "returns the wrong value")
    report = Report(Verdict.REFUTED, "f", "incremental_mean", "incremental-mean", 7, found)
    test = SimpleNamespace(
        id="broken", topic="estimation", claim="", description="A solver", run=lambda: report
    )
    monkeypatch.setattr(selection, "_all_properties", lambda: [test])
    status, out, _ = command("broken", "--format", format)
    assert status == 1
    assert "12345.0" in out


def test_the_lecture_notes_have_one_mistake(command):
    notes = Path(__file__).parents[2] / "examples" / "lecture_notes.py"
    status, out, _ = command(str(notes), "--format", "json")
    found = [(r["verdict"], r["failed_step"]) for r in json.loads(out)["results"]]
    assert (status, found) == (1, [("proved", None), ("proved", None), ("refuted", 2)])
    line = next(
        n for n, text in enumerate(notes.read_text().splitlines(), 1) if '+ m**2) / n, "split' in text
    )
    assert f"step 2 of 3 is wrong (lecture_notes.py, line {line})" in command(str(notes))[1]


def test_no_claim_of_a_file_is_passed_over(command, write):
    write(TRUE, "shared_lemmas.py")
    source = f"""
        from shared_lemmas import square
        print("chatter")
        {FALSE}
        def power(p):
            return Claim(f"power-{{p}}", "A power", (a * b + a) ** p, a**p * (b + 1) ** 2)
        for p in (1, 2):
            claim = power(p)
    """
    status, out, err = command(write(source), "--format", "json")
    found = [(r["id"], r["verdict"]) for r in json.loads(out)["results"]]
    assert (status, err) == (1, "chatter\n")
    assert found == [("dream", "refuted"), ("power-1", "refuted"), ("power-2", "proved")]


def test_a_file_saved_on_windows(command, write):
    file = Path(write(TRUE + "# θ\n", "My Claims.PY"))
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert command(str(file), str(file))[0] == 0


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "states no claim"),
        (TRUE + TRUE, "2 claims with the id square"),
        ("Claim(", "SyntaxError"),
        ("undefined_name", "line 6: NameError"),
        (TRUE + "raise SystemExit(0)", "line 7: the file exits"),
        ('Claim("c", "C", a + b == b + a)', "line 6: The statement had become True"),
        ('Claim("c", "C", Sum(KroneckerDelta(i, k) * x[i], (i, 1, n)), x[k])', "where"),
        ('Claim("c", "C", MatrixSymbol("A", 2, 3), MatrixSymbol("B", 3, 2))', "line 6, c:"),
        ('Claim("c", "C", MatrixSymbol("A", 2, 3) ** 2, 0)', "line 6: NonSquareMatrixError"),
    ],
)
def test_a_bad_file_gets_one_message(command, write, source, message):
    status, out, err = command(write(source))
    assert (status, out) == (2, "")
    assert message in err
    assert "Traceback" not in err


def test_a_missing_file(command):
    assert command("absent.py") == (2, "", "bellproof verify: There is no file absent.py.\n")


def test_a_title_does_not_act_on_the_terminal(command, write):
    _, out, _ = command(write('Claim("c", "[red]x \\x1b[2J", a, equals(b, "\\x1b[H"))'))
    assert "\x1b" not in out
    assert "[red]x" in out


def test_a_legacy_encoding_of_standard_output(write):
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(
        [sys.executable, "-m", "bellproof", "verify", write(TRUE)], env=environment, capture_output=True
    )
    assert done.returncode == 0
    assert "✓ proved" in done.stdout.decode()


@pytest.mark.parametrize(
    ("named", "summary"), [([], "1 failed, 2 passed"), (["my_claims.py"], "1 failed, 1 passed")]
)
def test_pytest_runs_each_claim(write, tmp_path, named, summary):
    write(TRUE + FALSE)
    write(FALSE, "not_collected.py")
    write("def test_plain():\n    assert verify(Claim('c', 'C', a, a)).ok\n", "test_plain.py")
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = [sys.executable, "-m", "pytest", "-p", "bellproof.pytest_plugin", *named]
    done = subprocess.run(run, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
    assert summary in done.stdout
    assert "[WRONG: wish]" in done.stdout
