from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from hier_sgg.errors import InputError
from hier_sgg.reasoning.questions import ANSWERS, make_questions
from hier_sgg.reasoning.table import Table, generate_table


@pytest.mark.parametrize("margin", ["0.25", "0.1", "0"])
def test_answers_follow_the_rule_in_exact_fractions(margin):
    table = generate_table()
    questions, _ = make_questions(table, 1200, margin=float(margin))
    on_the_line = 0
    for members, (a, b, c), answer in zip(*vars(questions).values(), strict=True):
        assert len(set(members)) == 25
        assert len({a, b, c}) == 3
        groups = [[row for row in table.values[members].tolist() if row[i]] for i in (a, b)]
        first, second = (Fraction(sum(row[c] for row in group), len(group)) for group in groups)
        equal = abs(first - second) <= Fraction(margin)
        assert ANSWERS[answer] == ("about equal" if equal else "yes" if first > second else "no")
        on_the_line += abs(first - second) == Fraction(margin)
    assert on_the_line


def test_halves_are_balanced_and_share_no_question_even_on_a_tiny_table():
    halves = make_questions(generate_table(8, 4, 8), 3000, set_size=4)
    keys = [
        (frozenset(members), frozenset(asked[:2]), asked[2])
        for half in halves
        for members, asked in zip(half.members, half.asked, strict=True)
    ]
    assert 30 <= len(keys) == len(set(keys)) <= 70 * 12
    for half in halves:
        assert np.ptp(np.bincount(half.answers, minlength=3)) <= 1


def test_the_seed_fixes_the_questions():
    first, again, other = (make_questions(generate_table(), 100, seed=s) for s in (1, 1, 2))
    assert list(map(len, first)) == [50, 50]
    assert np.array_equal(first[1].members, again[1].members)
    assert not np.array_equal(first[1].members, other[1].members)


def test_each_question_has_each_answer_equally_often_in_each_half():
    for half in make_questions(generate_table(), 1200):
        assert len(half) == 600
        counts = Counter(zip(map(tuple, half.asked), half.answers, strict=True))
        for asked in map(tuple, half.asked):
            assert counts[asked, 0] == counts[asked, 1] == counts[asked, 2]


def test_a_table_without_enough_questions_is_refused():
    alike = Table(["x"] * 30, ["a", "b", "c"], np.ones((30, 3), bool))
    with pytest.raises(InputError, match="too alike"):
        make_questions(alike, 60)
    with pytest.raises(InputError, match="sets of 31 rows cannot be drawn from 30"):
        make_questions(alike, 60, set_size=31)
