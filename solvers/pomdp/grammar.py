"""The grammar of Cassandra's format: headers, then a start belief, then entries of T, O and R."""

import math
from pathlib import Path

import numpy as np

from bellproof.solvers.common.validate import ROW_SUM_LIMIT, Floats
from bellproof.solvers.pomdp.entries import ANY, Entries
from bellproof.solvers.pomdp.model import LARGEST_PAYOFF, MOST_CELLS, MOST_ROWS
from bellproof.solvers.pomdp.tokens import END, HEADERS, INTEGER, KEYWORDS, NAME, NUMBER, Tokens, shown

MOST_NAMES = 2**20
MOST_NUMBERS = 2**25
LARGEST_ROW_ERROR = ROW_SUM_LIMIT + 1e-12
SENSES = {"reward": "max", "rewards": "max", "cost": "min", "costs": "min"}


class Parsed:
    """What a file says. `names` is keyed by "state", "action" and, unless it is an MDP, "observation"."""

    discount: float
    sense: str

    def __init__(self, path: Path) -> None:
        self.tokens = Tokens(path)
        self.names: dict[str, tuple[str, ...]] = {}
        start = self._headers()
        self._numbers_of = {
            kind: {name: i for i, name in enumerate(names)} for kind, names in self.names.items()
        }
        self.start = self._start(*start) if start else self._even_over(np.ones(len(self.names["state"])))
        self._reset = self.start.nonzero(), self.start[self.start > 0] / self.start.sum()
        self._fields = {table: ["action", "state", "state"] for table in "TR"}
        if "observation" in self.names:
            self._fields["R"] += ["observation"]
            self._fields["O"] = ["action", "state", "observation"]
        self.tables = {
            table: Entries(*(len(self.names[kind]) for kind in kinds))
            for table, kinds in self._fields.items()
        }
        while self.tokens.peek() != END:
            self._entry()

    def _headers(self) -> tuple[str, range] | None:
        """Read up to the first entry, and return the form and words of the start belief, if there is one."""
        tokens, seen, start = self.tokens, set(), None
        while (keyword := tokens.peek().lower()) in (*HEADERS, "start"):
            if keyword in seen:
                raise tokens.error(f"'{keyword}' is given twice.")
            seen.add(keyword)
            tokens.at += 1
            form = next((f for f in ("include", "exclude") if keyword == "start" and tokens.take(f)), "")
            tokens.colon()
            span = tokens.rest_of_statement()
            if not span:
                raise tokens.error(f"'{keyword}:' has no value.", span.start - 1)
            if keyword == "start":
                start = form, span
            else:
                self._header(keyword, span)
        if tokens.peek().upper() not in (END, "T", "O", "R"):
            raise self._unexpected()
        if missing := [keyword for keyword in HEADERS[:4] if keyword not in seen]:
            raise tokens.error(f"the header '{missing[0]}:' is missing; it must come before the entries.")
        return start

    def _header(self, keyword: str, span: range) -> None:
        tokens, word = self.tokens, self.tokens.words[span.start]
        if keyword == "discount":
            self.discount = float(word) if NUMBER.fullmatch(word) else math.nan
            if not 0 <= self.discount <= 1:
                raise tokens.error(f"the discount is {shown(word)}; expected a number from 0 to 1.", span[0])
        elif keyword == "values":
            if word.lower() not in SENSES:
                raise tokens.error(f"values is {shown(word)}; expected 'reward' or 'cost'.", span[0])
            self.sense = SENSES[word.lower()]
        else:
            self._declare(keyword[:-1], span)
            return
        if len(span) > 1:
            raise tokens.error(f"unexpected {shown(tokens.words[span[1]])} after '{keyword}:'.", span[1])

    def _declare(self, kind: str, span: range) -> None:
        tokens, words = self.tokens, self.tokens.words[span.start : span.stop]
        counted = len(words) == 1 and INTEGER.fullmatch(words[0])
        count = float(words[0]) if counted else len(words)
        sizes = {**{other: len(names) for other, names in self.names.items()}, kind: count}
        S, A, Z = (sizes.get(each, 1) for each in ("state", "action", "observation"))
        if count == 0:
            raise tokens.error(f"there must be at least one {kind}.", span[0])
        if count > MOST_NAMES or S * A > MOST_ROWS or S * A * Z > MOST_CELLS:
            raise tokens.error(
                f"{count:,.15g} {kind}s make the model too large. The limits are {MOST_NAMES:,} of each, "
                f"{MOST_ROWS:,} for states x actions and {MOST_CELLS:,} for that x observations.",
                span[0],
            )
        self.names[kind] = tuple(map(str, range(int(count))))
        if counted or tuple(words) == self.names[kind]:
            return
        seen = set()
        for position, word in zip(span, words, strict=True):
            if word in KEYWORDS:
                raise tokens.error(
                    f"{shown(word)} is a keyword, and can't name one of the {kind}s.", position
                )
            if not NAME.fullmatch(word):
                rule = "Give one count, or names: a letter, then letters, digits, '_' or '-'."
                raise tokens.error(f"{shown(word)} can't name one of the {kind}s. {rule}", position)
            if word in seen:
                raise tokens.error(f"two {kind}s are named {shown(word)}.", position)
            seen.add(word)
        self.names[kind] = tuple(words)

    def _start(self, form: str, span: range) -> Floats:
        tokens, S = self.tokens, len(self.names["state"])
        word, listed = tokens.words[span.start], np.zeros(S)
        if not form and len(span) == 1 and word.lower() == "uniform" and word not in self.names["state"]:
            return self._even_over(listed + 1)
        is_index = len(span) == 1 and INTEGER.fullmatch(word) and (S > 1 or word == "0")
        if not form and NUMBER.fullmatch(word) and not is_index:
            tokens.at = span.start
            belief = np.array(self._numbers(S, "start", span.start - 2))
            if tokens.at < span.stop:
                raise self._unexpected()
            if abs(belief.sum() - 1) > LARGEST_ROW_ERROR:
                raise tokens.error(f"the start belief sums to {belief.sum():.10g}, not 1.", span.start - 2)
            return belief
        for position in span:
            index = self._index("state", position)
            listed[slice(None) if index == ANY else index] = 1
        if form == "exclude" and listed.all():
            raise tokens.error("'start exclude' leaves no state.", span[0])
        return self._even_over(1 - listed if form == "exclude" else listed)

    @staticmethod
    def _even_over(marked: Floats) -> Floats:
        return marked / marked.sum()

    def _entry(self) -> None:
        tokens, position = self.tokens, self.tokens.at
        table = tokens.peek().upper()
        if table not in self.tables:
            raise self._unexpected()
        entries, kinds = self.tables[table], self._fields[table]
        tokens.at += 1
        tokens.colon()
        fields = [self._index("action", tokens.at)]
        tokens.at += 1
        while tokens.take(":"):
            if len(fields) < len(kinds):
                fields.append(self._index(kinds[len(fields)], tokens.at))
            elif not (table == "R" and "O" not in self.tables and tokens.peek() == "*"):
                raise tokens.error(f"too many fields; the most is '{table}: {' : '.join(kinds)}'.", position)
            tokens.at += 1
        shape = entries.shape[len(fields) :]
        if not shape:
            entries.add(fields, self._numbers(1, table, position)[0], position)
        elif len(shape) > 2:
            raise tokens.error("too few fields; the least is 'R: action : state'.", position)
        elif table != "R" and tokens.take("uniform"):
            entries.add(fields, 1 / shape[-1], position)
        elif table == "T" and len(shape) == 2 and tokens.take("identity"):
            entries.add_block(fields, (np.arange(shape[0]),) * 2, 1.0, position)
        elif table == "T" and len(shape) == 1 and tokens.take("reset"):
            entries.add_block(fields, *self._reset, position)
        else:
            block = np.reshape(self._numbers(math.prod(shape), table, position), shape)
            entries.add_block(fields, block.nonzero(), block[block != 0], position)
        if entries.stored > MOST_NUMBERS:
            raise tokens.error(f"{table} is too large: it has more than {MOST_NUMBERS:,} entries.", position)

    def _index(self, kind: str, position: int) -> int:
        word, count = self.tokens.words[position], len(self.names[kind])
        if word in self._numbers_of[kind]:
            return self._numbers_of[kind][word]
        if word == "*":
            return ANY
        if INTEGER.fullmatch(word):
            if float(word) < count:
                return int(float(word))
            cause = f"{kind} {shown(word)} is out of range; the {kind}s are numbered from 0 to {count - 1}."
        elif NAME.fullmatch(word):
            alike = [name for name in self.names[kind] if name.lower() == word.lower()]
            cause = f"unknown {kind} {shown(word)}." + (f" Did you mean {shown(alike[0])}?" if alike else "")
        else:
            cause = f"expected the name or number of one of the {kind}s, or '*'; found {shown(word)}."
        raise self.tokens.error(cause, position)

    def _numbers(self, count: int, table: str, position: int) -> list[float]:
        """Read exactly `count` numbers for the statement that begins at `position`."""
        tokens, first = self.tokens, self.tokens.at
        words, last, is_number = tokens.words, first, NUMBER.fullmatch
        while is_number(words[last]):
            last += 1
        tokens.at = last
        if last - first != count:
            head = shown(" ".join(words[position:first]).replace(" :", ":", 1))
            if last - first < count and not tokens.at_statement():
                raise tokens.error(f"expected a number for {head}, found {shown(tokens.peek())}.")
            fault = "few" if last - first < count else "many"
            cause = f"too {fault} numbers for {head}: expected {count:,}, found {last - first:,}."
            raise tokens.error(cause, position)
        numbers = list(map(float, words[first:last]))
        low, high = (-LARGEST_PAYOFF, LARGEST_PAYOFF) if table == "R" else (0, 1 + 1e-12)
        if min(numbers) < low or max(numbers) > high:
            bad = first + next(i for i, number in enumerate(numbers) if not low <= number <= high)
            wanted = f"a payoff of size at most {high}" if table == "R" else "a probability, from 0 to 1"
            raise tokens.error(f"{shown(words[bad])} is not {wanted}.", bad)
        return numbers

    def _unexpected(self) -> ValueError:
        word = self.tokens.peek()
        if word.lower() in (*HEADERS, "start"):
            return self.tokens.error(f"{shown(word)} must come before the first T, O or R entry.")
        if word.upper() == "O" and "observation" not in self.names:
            return self.tokens.error(
                "an O entry needs an 'observations:' header; without one this is an MDP."
            )
        kind = "unknown keyword" if NAME.fullmatch(word) and word not in KEYWORDS else "unexpected"
        return self.tokens.error(f"{kind} {shown(word)}; expected a header, 'start:', 'T:', 'O:' or 'R:'.")
