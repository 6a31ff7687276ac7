"""BUGS text to a Program."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import replace
from functools import cache
from typing import Any, Protocol

from lark import Lark, Token, UnexpectedCharacters, UnexpectedInput, UnexpectedToken
from lark.exceptions import VisitError
from lark.visitors import Transformer_NonRecursive, v_args

from gibbous import limits
from gibbous.errors import GibbousError, Source, Span, did_you_mean
from gibbous.program.syntax import (
    Bounds,
    Call,
    Expression,
    Literal,
    Loop,
    Program,
    Reference,
    Statement,
    parts_of,
)

INVERSE_LINKS = {"log": "exp", "logit": "ilogit", "probit": "phi", "cloglog": "icloglog"}
LONG_SUM = 16  # a longer sum is cut in halves, so that its length does not count as nesting

_TOKEN_NAMES = {
    "MODEL": "'model'",
    "IN": "'in'",
    "LBRACE": "'{'",
    "RBRACE": "'}'",
    "CLOSE": "')'",
    "CLOSE_INDEX": "']'",
    "COMMA": "','",
    "TILDE": "'~'",
    "_ARROW": "'<-'",
    "LPAR": "'('",
    "NAME": "a name",
    "NUMBER": "a number",
    "$END": "the end of the model",
}
_TOKEN_ADVICE = {
    "if": "BUGS has no if statement: use ifelse(condition, a, b).",
    "&": "Write && for 'and'.",
    "|": "Write || for 'or'.",
    **dict.fromkeys(("<", "<=", ">", ">="), "Comparisons do not chain: write a < b && b < c."),
    "<-": "To compare with a negative number, put a space between < and -.",
}


def parse(source: Source, dialect: str = "jags") -> Program:
    try:
        tree = _parser().parse(source.text)
        program: Program = _Builder(source).transform(tree)
    except UnexpectedInput as error:
        raise _syntax_error(source, error) from None
    except VisitError as error:
        raise error.orig_exc from None
    return program


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", propagate_positions=True)


def _syntax_error(source: Source, error: UnexpectedInput) -> GibbousError:
    if isinstance(error, UnexpectedCharacters):
        start, found = error.pos_in_stream or 0, error.char
    else:
        assert isinstance(error, UnexpectedToken)
        start, found = error.token.start_pos or 0, str(error.token)
    accepted = _accepted_tokens(error.interactive_parser)
    wanted = [text for token, text in _TOKEN_NAMES.items() if token in accepted]
    wanted += ["an operator"] * ("TIMES" in accepted)
    expected = ", ".join(wanted[:-1]) + " or " * (len(wanted) > 1) + "".join(wanted[-1:])
    problem = f"unexpected '{found[:40]}'" if found else "the model ends too early"
    span = Span(source, start, start + len(found))
    advice = _advice(span, found, accepted)
    return GibbousError(f"syntax error: {problem}; expected {expected}", span, advice)


class _StoppedParser(Protocol):
    """The part of Lark's InteractiveParser that is used, which Lark leaves untyped."""

    def accepts(self) -> set[str]: ...


def _accepted_tokens(parser: _StoppedParser) -> set[str]:
    return parser.accepts()


def _advice(span: Span, found: str, accepted: set[str]) -> str:
    text, start = span.source.text, span.start
    line = text[text.rfind("\n", 0, start) + 1 : start + 3]
    if not found.isascii():
        return f"This is {unicodedata.name(found[0], 'not a character')}: retype it in plain ASCII."
    if text.startswith("/*", start):
        return "This comment is never closed by */."
    if "MODEL" in accepted:
        return "A model has the form: model { ... }"
    if re.match(r"\s*if\s*\(", line):
        return _TOKEN_ADVICE["if"]
    if "RBRACE" in accepted and not found:
        return "A { is never closed."
    if "CLOSE" in accepted and (found == "}" or not text[:start].rpartition("\n")[2].strip()):
        return "Is a ) missing just before this?"
    if "TILDE" in accepted and found in "+-*/" and found:
        return "The left side must be a variable, or a link function of one."
    return _TOKEN_ADVICE.get(found, "")


@v_args(meta=True)
class _Builder(Transformer_NonRecursive[Token, Any]):
    """A method for each rule of the grammar."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source
        self._depths: dict[int, int] = {}

    def _span(self, meta: Any) -> Span:
        return Span(self._source, meta.start_pos, meta.end_pos)

    def _nested(self, expression: Expression) -> Expression:
        depth = 1 + max((self._depths.get(id(p), 0) for p in parts_of(expression)), default=0)
        if depth > limits.NESTING:
            raise GibbousError(
                f"this expression is nested more than {limits.NESTING} deep",
                expression.span,
                "Give its parts names of their own.",
            )
        self._depths[id(expression)] = depth
        return expression

    def _apply(self, name: str, *arguments: Expression) -> Expression:
        span = Span(self._source, arguments[0].span.start, arguments[-1].span.stop)
        return self._nested(Call(name, arguments, span))

    def start(self, _: Any, parts: list[Any]) -> Program:
        declarations, preparation, statements = parts
        return Program(statements, preparation or (), declarations or ())

    def declarations(self, _: Any, parts: list[Reference]) -> tuple[Reference, ...]:
        return tuple(parts)

    def block(self, _: Any, parts: list[tuple[Statement, ...]]) -> tuple[Statement, ...]:
        return tuple(statement for part in parts for statement in part)

    data_block = model_block = block

    def loop(self, meta: Any, parts: list[Any]) -> tuple[Statement, ...]:
        counter, values, statements = parts
        if any(len(statement.loops) >= limits.NESTING for statement in statements):
            raise GibbousError(
                f"loops are nested more than {limits.NESTING} deep", self._span(meta)
            )
        loop = Loop(str(counter), values)
        return tuple(replace(s, loops=(loop, *s.loops)) for s in statements)

    def stochastic(self, meta: Any, parts: list[Any]) -> tuple[Statement]:
        target, name, arguments, close, bounds = parts
        law = Call(str(name), arguments or (), Span(self._source, name.start_pos, close.end_pos))
        return (Statement(target, law, True, self._span(meta), bounds=bounds),)

    def bounds(self, meta: Any, parts: list[Any]) -> Bounds:
        return Bounds(parts[0][0], parts[1], parts[2], self._span(meta))

    def assignment(self, meta: Any, parts: list[Any]) -> tuple[Statement]:
        return (Statement(parts[0], parts[1], False, self._span(meta)),)

    def linked(self, meta: Any, parts: list[Any]) -> tuple[Statement]:
        link, target, value = parts
        if link not in INVERSE_LINKS:
            raise GibbousError(
                f"{link} is not a link function",
                self._span(link),
                did_you_mean(link, INVERSE_LINKS) or f"The links are {', '.join(INVERSE_LINKS)}.",
            )
        return self.assignment(meta, [target, self._apply(INVERSE_LINKS[link], value)])

    def binary(self, meta: Any, parts: list[Any]) -> Expression:
        left, operator, right = parts
        name = "^" if operator == "**" else str(operator)
        return self._nested(Call(name, (left, right), self._span(meta)))

    def sum(self, _: Any, parts: list[Any]) -> Expression:
        if len(parts) > 2 * LONG_SUM:
            middle = len(parts) // 4 * 2 + 1
            sign, first = parts[middle : middle + 2]
            later = [self._apply("negative", first) if sign == "-" else first, *parts[middle + 2 :]]
            return self._apply("+", self.sum(None, parts[:middle]), self.sum(None, later))
        result: Expression = parts[0]
        for sign, term in zip(parts[1::2], parts[2::2], strict=True):
            result = self._apply(str(sign), result, term)
        return result

    def unary(self, meta: Any, parts: list[Any]) -> Any:
        sign, operand = parts
        if sign == "+":
            return operand
        return self._nested(Call("negative" if sign == "-" else "!", (operand,), self._span(meta)))

    def literal(self, meta: Any, parts: list[Token]) -> Expression:
        return self._nested(Literal(float(parts[0]), self._span(meta)))

    def call(self, meta: Any, parts: list[Any]) -> Expression:
        return self._nested(Call(str(parts[0]), parts[1], self._span(meta)))

    def reference(self, meta: Any, parts: list[Any]) -> Expression:
        return self._nested(Reference(str(parts[0]), tuple(parts[1:-1]), self._span(meta)))

    def subscript(self, _: Any, parts: list[Expression | None]) -> Expression | None:
        return parts[0]

    def arguments(self, _: Any, parts: list[Expression]) -> tuple[Expression, ...]:
        return tuple(parts)
