"""Any text gives a model or a GibbousError, and text past a limit is refused."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gibbous as gb

DATA = {"v": [1, float("nan"), 3], "A": [[2, 1], [1, 2]], "n": 2}
SEEDED = settings(max_examples=150, derandomize=True, database=None, deadline=None)
WORDS = """model data var const inits in for if else T( I( C( nimbleCode( function() { } ( ) [ ] , ;
    ~ <- = + - * / ^ : ! & | == < %% %*% %_% # /* */ " ' x v n A TRUE 1 2L .5 1e999 dnorm log sd"""
CHARACTERS = [*map(chr, range(128)), *"\xa0\xe9\u0663\u2028\u2212\ufeff\ud800\U0001f600"]
DIALECTS = st.sampled_from(["jags", "winbugs", "nimble"])


def joined(pattern, *parts):
    return st.builds(pattern.format, *parts)


def choice(words):
    return st.sampled_from(words.split())


def compound(inner):
    keyword = choice("sd= log= scale= x= lower.tail=") | st.just("")
    return st.one_of(
        joined("{} {} {}", inner, choice("+ - * / : & == %*%"), inner),
        joined("{}({})", choice("! - sum dim t length c cut"), inner),
        joined("{}({}, {}{})", choice("pnorm dgamma rep c"), inner, keyword, inner),
        joined("({})[{}]", inner, inner),
        joined("(A * {})[{}, ]", inner, inner),
    )


LEAVES = choice("1 2 0 n i v v[i] v[1] x y y[i] y[1:2] A A[1,] TRUE Inf")
EXPRESSIONS = st.recursive(LEAVES, compound, max_leaves=3)
TARGETS = choice("x y[i] y[1:2] y[] v[i] v[2] n log(x) z")
BOUNDS = joined("{}({}, {})", choice("T I C"), LEAVES | st.just(""), LEAVES | st.just(""))
LAWS = st.one_of(
    joined("{}({})", choice("dpois dcat dloglik dexp dflat dCRP"), EXPRESSIONS),
    joined("{}({}, {})", choice("dnorm dmnorm dbin dinterval"), EXPRESSIONS, LEAVES),
    joined("dnorm({}, {} = {})", LEAVES, choice("sd var mean"), LEAVES),
)
RELATIONS = st.one_of(
    joined("{} <- {}", TARGETS, EXPRESSIONS),
    joined("{} ~ {} {}", TARGETS, LAWS, BOUNDS | st.just("")),
)
STATEMENTS = st.one_of(
    RELATIONS,
    joined("for (i in 1:{}) {}", LEAVES, RELATIONS),
    joined("if ({}) {} else {}", LEAVES, RELATIONS, RELATIONS),
)
BLOCKS = st.lists(STATEMENTS, max_size=4).map("\n".join)


def attempt(text, dialect):
    with suppress(gb.GibbousError):
        assert gb.parse_model(text, DATA, dialect=dialect).explain()


@SEEDED
@given(st.text(CHARACTERS, max_size=30), st.sampled_from(["", "model {", "{ x <- 1 }"]), DIALECTS)
def test_characters(text, start, dialect):
    attempt(start + text, dialect)


@SEEDED
@given(st.lists(st.sampled_from([*WORDS.split(), "\n"]), max_size=20), st.booleans(), DIALECTS)
def test_words(words, enclosed, dialect):
    text = " ".join(words)
    attempt(f"model {{ {text} }}" if enclosed else text, dialect)


@SEEDED
@given(st.just("") | joined("data {{ {} }}", STATEMENTS), BLOCKS, DIALECTS)
def test_statements(preparation, block, dialect):
    attempt(f"{preparation} model {{ {block} }}", dialect)


PAST_A_LIMIT = {
    "calls": ("z <- " + "exp(" * 50_000 + "1" + ")" * 50_000, "nested more than 100"),
    "subscripts": ("z <- " + "v[" * 50_000 + "1" + "]" * 50_000, "nested more than 100"),
    "brackets": ("z <- " + "(" * 50_000 + "1" + ")" * 50_000, "brackets are nested"),
    "braces": ("{" * 50_000 + "}" * 50_000, "brackets are nested"),
    "signs": ("z <- " + "-" * 500 + "1", "nested more than 100"),
    "branches": ("if (n) " * 500 + "z <- 1", "nested more than 100"),
    "doubling": ("z <- " + "pweibull(1, shape = " * 40 + "1" + ")" * 40, "nested too deeply"),
    "loop": ("for (i in 1:1e12) z[i] <- 1", "past the limit"),
    "length": ("z <- 1\n" * 500_000, "2,000,000 characters"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_limits(name):
    text, expected = PAST_A_LIMIT[name]
    with pytest.raises(gb.GibbousError, match=expected) as error:
        gb.parse_model(f"model {{ {text} }}", DATA)
    assert len(str(error.value)) < 2000
