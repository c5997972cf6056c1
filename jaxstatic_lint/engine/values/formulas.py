"""Integers that the source does not give, as polynomials over symbols: `n`, `n + 1`, `2*n*d`."""

from __future__ import annotations

from itertools import count

MAX_TERMS = 6
MAX_DEGREE = 8
MAX_COEFFICIENT = 1 << 62

_serials = count()


class Symbol:
    """An integer of unknown value. Symbols that share a `promise` are declared to work when they differ.

    The promise lapses once the program compares the symbol with something: it may be testing for equality.
    """

    __slots__ = ("name", "promise", "serial")

    def __init__(self, name: str = "", promise: object = None) -> None:
        self.name = name
        self.promise = promise
        self.serial = next(_serials)


#: A product of symbols, in order of age. The empty one is 1.
Term = tuple[Symbol, ...]
#: Each term with its coefficient, which is never zero.
Formula = frozenset[tuple[Term, int]]


def constant(number: int) -> Formula:
    return frozenset({((), number)} if number else ())


def of_symbol(symbol: Symbol) -> Formula:
    return frozenset({((symbol,), 1)})


def as_number(formula: Formula) -> int | None:
    return None if any(term for term, _ in formula) else sum(factor for _, factor in formula)


def symbols_in(formula: Formula) -> set[Symbol]:
    return {symbol for term, _ in formula for symbol in term}


def _collected(terms: list[tuple[Term, int]]) -> Formula | None:
    """None if it has grown too large to be worth keeping."""
    total: dict[Term, int] = {}
    for term, factor in terms:
        total[term] = total.get(term, 0) + factor
    formula = frozenset(pair for pair in total.items() if pair[1])
    is_small = all(len(term) <= MAX_DEGREE and abs(factor) < MAX_COEFFICIENT for term, factor in formula)
    return formula if is_small and len(formula) <= MAX_TERMS else None


def add(left: Formula, right: Formula) -> Formula | None:
    return _collected([*left, *right])


def subtract(left: Formula, right: Formula) -> Formula | None:
    return _collected([*left, *((term, -factor) for term, factor in right)])


def multiply(left: Formula, right: Formula) -> Formula | None:
    return _collected(
        [(tuple(sorted(one + two, key=lambda s: s.serial)), a * b) for one, a in left for two, b in right]
    )


def divide(left: Formula, right: Formula) -> Formula | None:
    """The quotient, if the division is exact for every value of the symbols."""
    if left == right:
        return constant(1) if right else None
    if len(right) != 1:
        return None
    ((divisors, by),) = right
    quotient = []
    for term, factor in left:
        rest = list(term)
        for symbol in divisors:
            if symbol not in rest:
                return None
            rest.remove(symbol)
        if factor % by:
            return None
        quotient.append((tuple(rest), factor // by))
    return frozenset(quotient)


def spelt(formula: Formula) -> str:
    """As in `2*n+1`. A symbol with no name is `?`."""
    text = ""
    for term, factor in sorted(formula, key=lambda pair: (not pair[0], [s.serial for s in pair[0]])):
        parts = [str(abs(factor))] * (abs(factor) != 1 or not term) + [s.name or "?" for s in term]
        text += ("-" if factor < 0 else "+") + "*".join(parts)
    return text.removeprefix("+") or "0"
