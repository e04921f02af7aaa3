"""Turns text such as "score >= 3 and lang == 'en'" into a pyarrow expression. Nothing in it is ever run."""

import ast
import operator
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace.errors import UsageError
from headrace.views.schemas import no_rows, require_column

_LONGEST_TEXT = 100_000
_SYNTAX_HINT = """write it as in Python, such as "score >= 3 and lang in ('en', 'de')\""""

_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_STRING_TESTS = {"startswith": "starts_with", "endswith": "ends_with"}
_STRING_CHANGES = {"lower": "utf8_lower", "upper": "utf8_upper", "strip": "utf8_trim_whitespace"}


def parse_condition(text: str, schema: pa.Schema) -> pc.Expression:
    """pyarrow's own errors, about types that do not go together, are left to the caller."""
    if len(text) > _LONGEST_TEXT:
        raise UsageError(f"it is longer than {_LONGEST_TEXT:,} characters", "pass a pyarrow expression")
    try:
        # The brackets allow leading spaces and line breaks.
        return _Translator(schema).translate(ast.parse(f"(\n{text}\n)", mode="eval").body)
    except (SyntaxError, UnicodeError):
        raise UsageError("it is not an expression", _SYNTAX_HINT) from None
    except (RecursionError, MemoryError):
        raise UsageError("it is nested too deeply", "use `in` for a list of values") from None


def evaluate(expression: pc.Expression, batch: pa.RecordBatch) -> "pa.ChunkedArray[Any]":
    """On the calling thread."""
    from pyarrow import acero

    source = acero.Declaration("table_source", acero.TableSourceNodeOptions(pa.Table.from_batches([batch])))
    projection = acero.Declaration("project", acero.ProjectNodeOptions([expression]), [source])
    return projection.to_table(use_threads=False).column(0)


class _Translator:
    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        self._no_rows = no_rows(schema)

    def translate(self, node: ast.expr) -> pc.Expression:
        match node:
            case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
                value = _literal(node)
                if type(value) is int and value >> 63 == 1:
                    value = pa.scalar(value, pa.uint64())
                return pc.scalar(value)
            case ast.BoolOp(joint, parts):
                join = operator.and_ if isinstance(joint, ast.And) else operator.or_
                return reduce(join, map(self.translate, parts))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.translate(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return _call("negate_checked", self._number(operand))
            case ast.BinOp(left, sign, right):
                return self._calculate(node, self._number(left), sign, self._number(right))
            case ast.Compare(first, signs, others):
                pairs = zip(signs, pairwise([first, *others]), strict=True)
                return reduce(operator.and_, (self._compare(sign, *sides) for sign, sides in pairs))
            case ast.Call(ast.Name("len" | "abs") | ast.Attribute(), _, []):
                return self._apply(node)
        column = pc.field(*self._path(node))
        # pyarrow can compute with neither of these.
        wider: Any = {pa.float16(): pa.float32(), pa.string_view(): pa.large_string()}.get(self._type(column))
        return column if wider is None else column.cast(wider)

    def _path(self, node: ast.expr) -> list[str]:
        match node:
            case ast.Name(name) | ast.Call(ast.Name("col"), [ast.Constant(str(name))], []):
                require_column(name, self._schema)
                return [name]
            case ast.Attribute(parent, name) | ast.Subscript(parent, ast.Constant(str(name))):
                return [*self._path(parent), name]
        raise _unsupported(node)

    def _type(self, expression: pc.Expression) -> Any:
        return evaluate(expression, self._no_rows).type

    def _number(self, node: ast.expr) -> pc.Expression:
        """Narrow integers are widened, so that they overflow no sooner than they must."""
        value = self.translate(node)
        kind = self._type(value)
        return value.cast(pa.int64()) if pa.types.is_integer(kind) and kind.bit_width < 64 else value

    def _calculate(
        self, node: ast.expr, left: pc.Expression, sign: ast.operator, right: pc.Expression
    ) -> pc.Expression:
        if self._type(left) == pa.uint64() and pa.types.is_integer(self._type(right)):
            right = right.cast(pa.uint64())
        match sign:
            case ast.Add():
                return left + right
            case ast.Sub():
                return left - right
            case ast.Mult():
                return left * right
            case ast.Div():
                return _call("divide", *(side.cast(pa.float64(), safe=False) for side in (left, right)))
            case ast.Mod() if all(pa.types.is_integer(self._type(side)) for side in (left, right)):
                # pyarrow's division rounds towards zero. Python's remainder has the divisor's sign.
                rest = left - left / right * right
                if self._type(rest) == pa.uint64():
                    return rest
                is_opposite = (rest != 0) & ((rest < 0) != (right < 0))
                return _call("if_else", is_opposite, rest + right, rest)
        raise _unsupported(node)

    def _compare(self, sign: ast.cmpop, left: ast.expr, right: ast.expr) -> pc.Expression:
        match sign, right:
            case ast.Is() | ast.Eq(), ast.Constant(None):
                return self.translate(left).is_null()
            case ast.IsNot() | ast.NotEq(), ast.Constant(None):
                return self.translate(left).is_valid()  # type: ignore[return-value]
            case ast.Is() | ast.IsNot(), ast.Constant(bool(truth)):
                is_so = _call("coalesce", self.translate(left) == truth, pc.scalar(False))
                return is_so if isinstance(sign, ast.Is) else ~is_so
            case ast.In(), _:
                return self._contains(right, left)
            case ast.NotIn(), _:
                return ~self._contains(right, left)
        if type(sign) not in _COMPARISONS:
            raise _unsupported(ast.Compare(left, [sign], [right]))
        first, second = self.translate(left), self.translate(right)
        result: pc.Expression = _COMPARISONS[type(sign)](
            self._side(left, first, self._type(second)), self._side(right, second, self._type(first))
        )
        return result

    def _side(self, node: ast.expr, value: pc.Expression, other_type: Any) -> pc.Expression:
        """One side of a comparison, in a type that suits the other."""
        match node:
            case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
                return pc.scalar(_like([_literal(node)], other_type)[0])
        # pyarrow's own cast fails on an integer that a float cannot hold exactly.
        if pa.types.is_integer(self._type(value)) and pa.types.is_floating(other_type):
            return value.cast(pa.float64(), safe=False)
        return value

    def _contains(self, whole: ast.expr, part: ast.expr) -> pc.Expression:
        match whole, part:
            case ast.List(items) | ast.Tuple(items) | ast.Set(items), _:
                value = self.translate(part)
                choices = _like([_literal(item) for item in items], self._type(value))
                if len(choices) == 0:
                    choices = pa.nulls(0, self._type(value))
                # Of a null the answer is unknown, as in any other comparison, unless None is listed.
                unknown = pc.scalar(pa.scalar(True if choices.null_count else None, pa.bool_()))  # type: ignore[arg-type]
                return _call("if_else", value.is_null(), unknown, value.isin(choices))
            case _, ast.Constant(str(text)):
                return _call("match_substring", self.translate(whole), pattern=text)
        raise _unsupported(ast.Compare(part, [ast.In()], [whole]))

    def _apply(self, call: ast.Call) -> pc.Expression:
        match call.func, call.args:
            case ast.Name("abs"), [argument]:
                return _call("abs_checked", self._number(argument))
            case ast.Name("len"), [argument]:
                value = self.translate(argument)
                kind = self._type(value)
                if pa.types.is_nested(kind):
                    return _call("list_value_length", value)
                return _call(
                    "utf8_length" if kind in (pa.string(), pa.large_string()) else "binary_length", value
                )
            case ast.Attribute(owner, method), [ast.Constant(str(text))] if method in _STRING_TESTS:
                return _call(_STRING_TESTS[method], self.translate(owner), pattern=text)
            case ast.Attribute(owner, method), [] if method in _STRING_CHANGES:
                return _call(_STRING_CHANGES[method], self.translate(owner))
        raise _unsupported(call)


def _call(function: str, *operands: pc.Expression, **options: str) -> pc.Expression:
    result: pc.Expression = getattr(pc, function)(*operands, **options)
    return result


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Constant(None | int() | float() | str() | bytes() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
            return -value
    raise _unsupported(node)


def _like(values: list[Any], kind: Any) -> Any:
    """Literals as they are meant beside a value of this type: '2024-01-31' as a date, 0.1 as a float32."""
    sample = next((value for value in values if value is not None), None)
    if isinstance(sample, str) and pa.types.is_timestamp(kind) and kind.tz:
        try:
            return pa.array(values).cast(kind)
        except pa.ArrowInvalid:
            return pc.assume_timezone(pa.array(values).cast(pa.timestamp(kind.unit)), kind.tz)
    if isinstance(sample, str) and pa.types.is_temporal(kind):
        return pa.array(values).cast(kind)
    if isinstance(sample, int | float) and pa.types.is_floating(kind):
        return pa.array(values, pa.float64()).cast(kind)
    if kind == pa.uint64() and all(value is None or (type(value) is int and value >= 0) for value in values):
        return pa.array(values, kind)
    return pa.array(values)


def _unsupported(node: ast.expr) -> UsageError:
    return UsageError(f"`{ast.unparse(node)[:80]}` is not supported", _SYNTAX_HINT)
