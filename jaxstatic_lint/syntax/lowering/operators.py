"""For each of LibCST's operators, its text and its class in `ast`."""

from __future__ import annotations

import ast

UNARY: dict[str, tuple[str, type[ast.unaryop]]] = {
    "Plus": ("+", ast.UAdd),
    "Minus": ("-", ast.USub),
    "BitInvert": ("~", ast.Invert),
    "Not": ("not", ast.Not),
}
BOOLEAN: dict[str, tuple[str, type[ast.boolop]]] = {"And": ("and", ast.And), "Or": ("or", ast.Or)}
BINARY: dict[str, tuple[str, type[ast.operator]]] = {
    "Add": ("+", ast.Add),
    "Subtract": ("-", ast.Sub),
    "Multiply": ("*", ast.Mult),
    "Divide": ("/", ast.Div),
    "FloorDivide": ("//", ast.FloorDiv),
    "Modulo": ("%", ast.Mod),
    "Power": ("**", ast.Pow),
    "MatrixMultiply": ("@", ast.MatMult),
    "LeftShift": ("<<", ast.LShift),
    "RightShift": (">>", ast.RShift),
    "BitOr": ("|", ast.BitOr),
    "BitAnd": ("&", ast.BitAnd),
    "BitXor": ("^", ast.BitXor),
}
COMPARISON: dict[str, tuple[str, type[ast.cmpop]]] = {
    "Equal": ("==", ast.Eq),
    "NotEqual": ("!=", ast.NotEq),
    "LessThan": ("<", ast.Lt),
    "LessThanEqual": ("<=", ast.LtE),
    "GreaterThan": (">", ast.Gt),
    "GreaterThanEqual": (">=", ast.GtE),
    "In": ("in", ast.In),
    "NotIn": ("not in", ast.NotIn),
    "Is": ("is", ast.Is),
    "IsNot": ("is not", ast.IsNot),
}
