import json

import pytest
from matplotlib.figure import Figure

from bellproof.cli import main
from bellproof.solvers import pomdp
from tests.pomdp.oracles import random_model


@pytest.fixture
def solve(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pomdp.write(pomdp.tiger(), "tiger.pomdp")
    pomdp.write(random_model(1, shape=(12, 4, 6), discount=0.99), "hard.pomdp")
    (tmp_path / "bad.pomdp").write_text("discount: 0.9\n\x1b[2J: 1")
    (tmp_path / "job.mdp").write_text(
        "discount: 0.5 values: cost states: ill well actions: rest cure start: ill "
        "T: rest identity T: cure : * : well 1 R: rest : ill : * 2 R: cure : * : * 3"
    )
    return lambda line: (main(["solve", *line.split()]), *capsys.readouterr())


@pytest.mark.parametrize("extra", ["", "--start-only"])
def test_a_horizon(solve, extra):
    status, out, err = solve(f"tiger.pomdp --horizon 3 {extra}")
    assert (status, err) == (0, "")
    assert "reward from the start: 2.3098 " in out and "First action: listen" in out
    report = json.loads(solve(f"tiger.pomdp --horizon 3 --format json {extra}")[1])
    assert abs(report["value"] - 2.3098) <= report["error_bound"] < 1e-9


def test_printed_bounds_are_rounded_outwards(solve):
    report = json.loads(solve("tiger.pomdp --format json")[1])
    lower, upper = map(float, solve("tiger.pomdp")[1].split("between ")[1].split()[:3:2])
    assert lower <= report["lower"] <= 19.371368 <= report["upper"] <= upper < lower + 2e-4


def test_an_mdp_in_its_own_names(solve):
    report = json.loads(solve("job.mdp --format json")[1])
    assert (report["policy"], report["value"]) == ({"ill": "cure", "well": "rest"}, pytest.approx(3))
    assert solve("job.mdp --horizon 1")[1].splitlines()[-2].split() == ["ill", "2", "rest"]


def test_an_unmet_goal_is_status_one(solve):
    status, out, err = solve("hard.pomdp --horizon 30 --max-vectors 20")
    assert (status, out) == (1, "") and "--start-only" in err
    status, out, _ = solve("hard.pomdp --time-limit 0.05 --gap 1e-4")
    assert status == 1 and "limited by time" in out
    assert solve("hard.pomdp --time-limit 0.05")[0] == 0


def test_outputs(solve, tmp_path):
    assert solve("tiger.pomdp --horizon 2 --alpha t.alpha --pg t.pg --plot v.svg --graph g.png")[0] == 0
    assert (tmp_path / "t.alpha").read_text().count("\n\n") == len(
        (tmp_path / "t.pg").read_text().splitlines()
    )
    assert "tiger-right" in (tmp_path / "v.svg").read_text()
    assert (tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("missing.pomdp", "missing.pomdp"),
        ("bad.pomdp", "bad.pomdp, line 2"),
        ("tiger.pomdp --horizon 0", "at least 1"),
        ("tiger.pomdp --start-only", "needs a --horizon"),
        ("tiger.pomdp --horizon 2 --gap 1", "--gap doesn't apply"),
        ("tiger.pomdp --time-limit -1", "time_limit is -1"),
        ("job.mdp --alpha a", "doesn't apply to an MDP"),
        ("tiger.pomdp --alpha ./tiger.pomdp", "overwrite"),
        ("tiger.pomdp --alpha hard.pomdp", "overwrite"),
        ("tiger.pomdp --horizon 2 --tol 1e-20", "in reach"),
        ("tiger.pomdp --graph g.pgf", "must end in"),
        ("tiger.pomdp --alpha a --pg a", "overwrite"),
        ("tiger.pomdp --pg nowhere/a", "folder that exists"),
        ("tiger.pomdp --graph g.txt", "must end in"),
        ("hard.pomdp --plot v.png", "two states"),
    ],
)
def test_bad_usage_is_one_message(solve, line, message):
    status, out, err = solve(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err and "\x1b" not in err


def test_the_value_plot_draws_the_value_function():
    solution = pomdp.solve(random_model(7, shape=(2, 3, 2)), horizon=4)
    ax = pomdp.plot_values(solution, ax=Figure().subplots())
    drawn = [(p, v) for line in ax.lines for p, v in line.get_xydata()[::100] if v == v and line.get_lw() > 1]
    assert len(drawn) == 21
    assert all(v == pytest.approx(solution.value([1 - p, p])) for p, v in drawn)


def test_the_graph_plot_shows_each_plan_and_says_when_it_is_cut():
    ax = pomdp.plot_policy_graph(pomdp.solve(pomdp.tiger()), ax=Figure().subplots())
    labels = [text.get_text() for text in ax.texts]
    assert (labels.count("listen"), labels.count("hear-left"), labels.count("any")) == (3, 3, 2)
    assert not ax.get_title()
    staged = pomdp.solve(pomdp.tiger(), horizon=5)
    assert "goes on" in pomdp.plot_policy_graph(staged, depth=2, ax=Figure().subplots()).get_title()
    with pytest.raises(ValueError, match="whole solution"):
        pomdp.plot_policy_graph(staged.stages[0])


@pytest.mark.parametrize(
    ("format", "title", "row"),
    [
        ("text", r"<b>*$_%\x1b[2J\n.mdp: 2 states", "very_ill 3 cure"),
        ("json", r"<b>*$_%\u001b[2J\n.mdp", '"very_ill": "cure"'),
        ("markdown", r"# \<b\>\*\$\_%\\x1b\[2J\\n.mdp: 2 states", r"| very\_ill | 3 | cure |"),
        ("latex", r"{\textless{}b\textgreater{}*\$\_\%\textbackslash{}x1b{[}2J", r"very\_ill & 3 & cure"),
    ],
)
def test_names_stay_text_in_every_format(solve, tmp_path, capsys, format, title, row):
    name = "<b>*$_%\x1b[2J\n.mdp"
    (tmp_path / name).write_text((tmp_path / "job.mdp").read_text().replace("ill", "very_ill"))
    assert main(["solve", name, "--format", format]) == 0
    out = capsys.readouterr().out
    assert title in out and row in " ".join(out.split()) and "\x1b" not in out


def test_the_result_is_printed_even_if_saving_fails(solve, monkeypatch):
    monkeypatch.setattr(pomdp, "write_pg", lambda solution, _: pomdp.write_alpha(solution, "gone/a"))
    status, out, err = solve("tiger.pomdp --horizon 3 --pg t.pg")
    assert status == 2 and "2.3098" in out and "gone/a" in err
