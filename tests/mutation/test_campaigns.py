"""The campaigns name code that exists, and a mutant is the change that its name says."""

import ast

import pytest

from tests.mutation.__main__ import FOLDER, ROOT, read
from tests.mutation.mutants import mutants, mutated

SOURCE = "def f(x, y):\n    if x > 0 and y:\n        x += 2\n    return x\n"


def test_each_mutant_makes_its_one_change():
    def results(number):
        tree, names = ast.parse(SOURCE), {}
        mutant = list(mutants(tree, "file"))[number]
        exec(compile(ast.fix_missing_locations(mutated(tree, mutant)), "file", "exec"), names)
        return mutant.name.removeprefix("file:f: "), [names["f"](*at) for at in ((0, 1), (1, 0), (1, 1))]

    assert dict(map(results, range(8))) == {
        "x > 0 and y => False": [0, 1, 1],
        "x > 0 => True": [2, 1, 3],
        "y => True": [0, 3, 3],
        "x > 0 => x >= 0": [2, 1, 3],
        "0 => 1": [0, 1, 1],
        "x += 2 => x -= 2": [0, 1, -1],
        "x += 2 => nothing": [0, 1, 1],
        "2 => 3": [0, 1, 4],
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(file.stem for file in FOLDER.glob("*.toml")))
def test_a_campaign_is_current(name):
    campaign, _, wanted, labels = read(name)
    assert labels.keys() - {mutant.name for _, mutant in wanted} == set()
    assert all(
        (ROOT / test.partition("::")[0]).exists() for test in campaign["tests"] if test.startswith("tests")
    )
