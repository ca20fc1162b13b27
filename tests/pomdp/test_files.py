import contextlib
import errno
import itertools
import os
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

from bellproof.solvers import mdp, pomdp
from bellproof.solvers.pomdp import files
from tests.pomdp.oracles import distributions, random_model

HEADERS = """discount: 0.9
values: cost
states: good worn broken
actions: run fix
observations: quiet noisy
"""
ENTRIES = """T: run
0.5 0.5 0
0 0.75 0.25
0 0 1
T: fix : * : good 1.0  # as new
O: * uniform
O: run : broken 0 1
R: fix : * : * : * 3
R: run : * : broken : noisy 8
"""
MACHINE = HEADERS + ENTRIES
MDP = (
    "discount: 0.5 values: rewards states: a b actions: go start: b T: go uniform R: go 1 2 3 4 R: go:a:b:* 6"
)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "m.pomdp").write_bytes(text if isinstance(text, bytes) else text.encode())
        return pomdp.read(tmp_path / "m.pomdp")

    return read


def test_a_file_by_hand(read):
    model = read(MACHINE)
    assert (model.sense, model.discount, model.actions) == ("min", 0.9, ("run", "fix"))
    assert model.transitions[1].tolist() == [[0, 0.75, 0.25], [1, 0, 0]]
    assert model.emissions[:, 2].tolist() == [[0, 1], [0.5, 0.5]]
    assert model.payoffs.tolist() == [[0, 3], [2, 3], [8, 3]]


@pytest.mark.parametrize(
    "text",
    [
        MACHINE.replace("\n", "\r\n").encode("utf-8-sig"),
        MACHINE.replace("\n", "\r"),
        ("# café: T: 1\n" + MACHINE).encode("cp1252"),
        "# naïve\u2028\x85\x0c text\n" + MACHINE.replace(" ", "\t").replace("\n", " \n\n").rstrip(),
        MACHINE.replace(" : ", ":").replace(": ", ":"),
        MACHINE.replace("0.5", ".5").replace("0.25", "25E-2").replace("1.0", "1.").replace(" 3", " +3"),
        re.sub("discount|values|cost|states|uniform", lambda m: m[0].title(), MACHINE).replace("T:", "t:"),
        "".join(reversed(HEADERS.splitlines(keepends=True))) + ENTRIES.replace("fix", "01"),
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == read(MACHINE)


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("start: uniform", [1 / 3] * 3),
        ("start: 0.2 0.3 0.5", [0.2, 0.3, 0.5]),
        ("start: 0 1 0", [0, 1, 0]),
        ("start: worn", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: good broken", [0.5, 0, 0.5]),
        ("start include: 0 worn worn", [0.5, 0.5, 0]),
        ("Start Exclude: good", [0, 0.5, 0.5]),
    ],
)
def test_start_beliefs_and_reset(read, line, start):
    model = read(f"{HEADERS}{line}\n{ENTRIES}T: fix : worn reset")
    assert model.start.tolist() == model.transitions[1, 1].tolist() == start


def test_a_name_may_look_like_a_keyword(read):
    model = read(
        "discount: 1 values: reward states: Uniform t actions: r observations: o start: Uniform "
        "t: r identity o: r: *: o 1 r: r: t: *: o 5"
    )
    assert (model.start.tolist(), model.payoffs.tolist()) == ([1, 0], [[0], [5]])


def test_rows_nearly_right_are_rescaled_before_payoffs_with_one_warning(read):
    with pytest.warns(UserWarning, match="divided by their sums") as caught:
        model = read(MACHINE + "T: run : worn 0.333 0.333 0.333 O: fix : good 0.5 0.499")
    assert len(caught) == 1
    assert model.payoffs[1, 0] == pytest.approx(8 / 3, abs=1e-14)


def test_a_file_without_observations_is_an_mdp(read):
    model = read(MDP)
    assert isinstance(model, mdp.MDP)
    assert (model.start.tolist(), model.payoffs.tolist()) == ([0, 1], [[3.5], [3.5]])
    assert model.outcomes().payoffs.tolist() == [1, 6, 3, 4]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "'discount:' is missing"),
        (ENTRIES, 1, "'discount:' is missing"),
        (MACHINE.encode("utf-16"), 1, "save the file as UTF-8"),
        (MACHINE.replace("worn", "usé").encode("cp1252"), 3, "save the file as UTF-8"),
        (MACHINE.replace("0.9", "1.5"), 1, "from 0 to 1"),
        (MACHINE.replace("0.9", "0,9"), 1, "'0,9'"),
        (MACHINE.replace("discount:", "discount"), 1, "expected ':'"),
        (MACHINE.replace("cost", "profit"), 2, "'reward' or 'cost'"),
        (MACHINE.replace("good worn", "good good"), 3, "two states"),
        (MACHINE.replace("good worn", "good, worn"), 3, "can't name"),
        (MACHINE.replace("run fix", "run reset"), 4, "keyword"),
        (MACHINE.replace("good worn broken", "0"), 3, "at least one"),
        (MACHINE.replace("good worn broken", "9" * 5000), 3, "too large"),
        ("states: 100000\nactions: 100000", 2, "too large"),
        ("discount: 1 values: cost states: 1000000 actions: 2\nT: * uniform", 2, "too large"),
        (HEADERS + "states: 3\n", 6, "twice"),
        (HEADERS + "start: 0.5 0.2 0.2\n", 6, "sums to 0.9"),
        (HEADERS + "start: 0.5 0.5\n", 6, "too few"),
        (HEADERS + "start exclude: 0 1 2\n", 6, "no state"),
        (HEADERS + "T: * identity\n", 6, "O for action run and state good is never given"),
        (MACHINE.replace("0.75", "0.65"), 6, "T for action run and state worn sums to 0.9"),
        (MACHINE.replace("0 0 1", "0 1"), 6, "expected 9, found 8"),
        (MACHINE.replace("0 0 1", "0 0 1 0"), 6, "too many numbers"),
        (MACHINE.replace("0.75 0.25", "1.25 -0.25"), 8, "not a probability"),
        (MACHINE.replace("0.75", "3/4"), 8, "found '3/4'"),
        (MACHINE + "OO: run : good : good 1 0", 15, "unknown keyword 'OO'"),
        (MACHINE + "T: run : Good : good 1", 15, "unknown state 'Good'. Did you mean 'good'"),
        (MACHINE + "T: 2 identity", 15, "out of range"),
        (MACHINE + "R: run : good : good : quiet nan", 15, "found 'nan'"),
        (MACHINE + "R: run : good : good : quiet 1e999", 15, "not a payoff"),
        (MACHINE + "R: run 1", 15, "too few fields"),
        (MACHINE + "T: run : good : good : quiet 1", 15, "too many fields"),
        (MACHINE + "T: run :", 15, "end of the file"),
        (MACHINE + "start: good", 15, "before the first"),
        (MDP + "\nO: go uniform", 2, "needs an 'observations:' header"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_errors_give_the_file_the_line_and_the_cause(read, text, line, cause):
    with pytest.raises(pomdp.FormatError, match=rf"m\.pomdp, line {line}: .*{re.escape(cause)}"):
        read(text)


def generated(rng):
    """A file of random entries in every form, and the dense tables that plain assignment makes of them."""
    S, A, Z = rng.integers(1, 4, 3)
    start = distributions(rng, S, zeros=0.3)
    tables = {"T": np.full((A, S, S), 1 / S), "O": np.full((A, S, Z), 1 / Z), "R": np.zeros((A, S, S, Z))}
    lines = [f"discount: 1 values: reward states: {S} actions: {A} observations: {Z}"]
    lines += ["start:", *map(str, start), "T: * uniform O: * uniform"]

    def assign(name, fields, value, word=None):
        tables[name][tuple(slice(None) if f == "*" else f for f in fields)] = value
        lines.append(f"{name}: {' : '.join(map(str, fields))} {word or ' '.join(map(str, np.ravel(value)))}")

    for name in rng.choice(list("TORR"), 25):
        shape = tables[name].shape
        count = rng.integers(len(shape) - 2, len(shape) + 1)
        fields = ["*" if rng.random() < 0.3 else rng.integers(n) for n in shape[:count]]
        if name == "R":
            assign(name, fields, rng.integers(-2, 3, shape[count:]))
        elif count == 3:
            assign(name, [*fields[:2], "*"], 0)
            assign(name, fields, 1 / shape[2] if fields[2] == "*" else 1)
        elif rng.random() < 0.6:
            assign(name, fields, distributions(rng, *shape[count:], zeros=0.4))
        elif name == "O" or rng.random() < 0.3:
            assign(name, fields, 1 / shape[2], "uniform")
        else:
            assign(name, fields, *((np.eye(S), "identity") if count == 1 else (start, "reset")))
    return "\n".join(lines), tables


@pytest.mark.parametrize("seed", range(60))
def test_the_last_entry_wins_in_generated_files(read, seed, monkeypatch):
    monkeypatch.setattr(files, "CHUNK", 7)
    text, tables = generated(np.random.default_rng(seed))
    model = read(text)
    assert model.transitions.swapaxes(0, 1) == pytest.approx(tables["T"], abs=1e-14)
    assert model.emissions == pytest.approx(tables["O"], abs=1e-14)
    assert model.payoffs == pytest.approx(np.einsum("ast,atz,astz->sa", *tables.values()), abs=1e-14)


@pytest.mark.parametrize("rounds", [1500, pytest.param(20_000, marks=pytest.mark.slow)])
def test_damaged_files_give_a_model_or_a_format_error(read, rounds):
    rng, outcomes = np.random.default_rng(rounds), set()
    samples = [re.findall(r"\s+|:|[^\s:]+", text) for text in (MACHINE, MDP, generated(rng)[0])]
    junk = ["", "-1", "1e400", "9" * 30, "²", "\0", "#", "start", " include ", "reset", "identity", "1_0"]
    junk += itertools.chain(*samples)
    for _ in range(rounds):
        words = list(samples[rng.integers(3)])
        for place in rng.integers(len(words), size=rng.integers(1, 4)):
            words[place] = junk[rng.integers(12 if rng.random() < 0.5 else len(junk))]
        outcome = "refused"
        with (
            contextlib.suppress(pomdp.FormatError),
            warnings.catch_warnings(action="ignore", category=UserWarning),
        ):
            outcome = type(read("".join(words[: rng.integers(4 * len(words))])))
        outcomes.add(outcome)
    assert outcomes == {"refused", pomdp.POMDP, mdp.MDP}


def test_a_large_sparse_model_stays_sparse(read):
    model = read(
        "discount: 1 values: cost states: 50000 actions: 2 observations: 3 "
        "T: * identity O: * uniform R: 1:*:*:2 6"
    )
    assert len(model.tables.moves.value) == 100_000
    assert model.payoffs[-1].tolist() == [0, 2]


@pytest.mark.parametrize("seed", range(20))
def test_a_written_model_reads_back_bit_for_bit(tmp_path, seed):
    model = (
        [pomdp.tiger(), random_model(0, shape=(1, 1, 1))][seed]
        if seed < 2
        else random_model(seed, scale=10.0 ** (seed - 10))
    )
    pomdp.write(model, tmp_path / "copy.pomdp")
    assert pomdp.read(tmp_path / "copy.pomdp") == model


def test_a_written_mdp_reads_back(tmp_path, read):
    repeated = mdp.MDP.from_outcomes(
        [0, 0, 1], [0] * 3, [1, 1, 0], [0.25, 0.75, 1], costs=[4, 8, 1], discount=0.5
    )
    for model in (read(MDP), mdp.garnet(6, 2, 3, discount=0.9, rng=0), repeated):
        pomdp.write(model, tmp_path / "copy.mdp")
        copy = pomdp.read(tmp_path / "copy.mdp")
        assert (copy.sense, copy.discount, copy.start.tolist()) == (
            model.sense,
            model.discount,
            model.start.tolist(),
        )
        assert copy.matrix().toarray() == pytest.approx(model.matrix().toarray(), abs=1e-15)
        assert copy.payoffs == pytest.approx(model.payoffs, abs=1e-14)


@pytest.mark.parametrize("name", ["two words", "reset", "7", "a\nT: 0"])
def test_a_name_that_the_format_lacks_is_refused_before_anything_is_overwritten(tmp_path, name):
    (tmp_path / "m").write_text("precious")
    with pytest.raises(ValueError, match="can't name"):
        pomdp.write(pomdp.POMDP([[[1]]], [[[1]]], costs=[[1]], discount=1, actions=[name]), tmp_path / "m")
    assert (tmp_path / "m").read_text() == "precious"


def test_alpha_files_negate_costs_and_pg_files_mark_impossible_observations(tmp_path):
    model = pomdp.POMDP(
        np.stack([np.eye(2)] * 2, 1), [[[1, 0]] * 2, np.eye(2)], costs=[[0, 2], [3, 1]], discount=1
    )
    solution = pomdp.solve(model, horizon=1)
    pomdp.write_alpha(solution, tmp_path / "a")
    pomdp.write_pg(solution, tmp_path / "g")
    assert (tmp_path / "a").read_text() == "0\n0.0 -3.0\n\n1\n-2.0 -1.0\n\n"
    assert (tmp_path / "g").read_text() == "0 0  0 -\n1 1  0 0\n"
    with pytest.raises(ValueError, match="no policy"):
        pomdp.write_pg(pomdp.solve(model, horizon=0), tmp_path / "g")


def test_a_write_that_fails_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "m").write_text("precious")
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(OSError, match="No space") as failure:
        pomdp.write(pomdp.tiger(), tmp_path / "m")
    assert failure.value.filename == str(tmp_path / "m")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_a_write_follows_a_link_and_keeps_the_mode(tmp_path):
    (tmp_path / "m").touch(0o640)
    (tmp_path / "link").symlink_to("m")
    pomdp.write(pomdp.tiger(), tmp_path / "link")
    assert pomdp.read(tmp_path / "m") == pomdp.tiger() and (tmp_path / "m").stat().st_mode & 0o777 == 0o640


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        pomdp.write(pomdp.tiger(), pipe)
        assert reader.readline() == "discount: 0.95\n" and pipe.is_fifo()


def test_a_number_is_no_path():
    with pytest.raises(ValueError, match="path is 3"):
        pomdp.read(3)
