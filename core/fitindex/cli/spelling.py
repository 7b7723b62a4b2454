"""Say in the command's flags what the library's advice and errors say in Python's spelling."""

import ast
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

import click

from fitindex.cli.options import listed, listed_or_none
from fitindex.notes import advice_spelled


class _Equivalent(NamedTuple):
    """What is typed in place of a Python name. A keyword with a flag adds that flag after it."""

    words: str
    """`{argument}` stands for the call's first argument that is a literal."""
    default: str = ""
    """The argument, if the call has none."""
    other_keyword: str = ""
    """What a keyword with no flag adds. Without this, such a call stays in Python."""


_PLUGIN_OPTION = "--option {argument}.{keyword}={value}"
_EQUIVALENTS = {
    "fi.compare": _Equivalent("fitindex compare"),
    "fi.validate": _Equivalent("fitindex validate"),
    "fi.stepwise": _Equivalent("fitindex stepwise"),
    "fi.load": _Equivalent("fitindex show {argument}"),
    "fi.read": _Equivalent(""),
    "fi.Formula": _Equivalent(""),
    "fi.Predictions": _Equivalent(""),
    "fi.Equation": _Equivalent("--equation {argument}"),
    "fi.Calibrated": _Equivalent("--calibrate {argument}", "logistic"),
    "fi.Cutoff": _Equivalent("--cutoff {argument}", other_keyword="{keyword}={value}"),
    "result.bootstrap": _Equivalent("--bootstrap {argument}", "1000"),
    "result.checks": _Equivalent("--show checks"),
    "result.coefficients": _Equivalent("--show coefficients"),
    "result.matrix": _Equivalent("--show matrix"),
    "result.methods": _Equivalent("--show methods"),
    "result.pairs": _Equivalent("--show pairs"),
    "result.plot": _Equivalent("--plot {argument}={argument}.png", "KIND", _PLUGIN_OPTION),
    "result.render": _Equivalent(""),
    "result.save": _Equivalent("--output {argument}", "PATH"),
    # Like the data frame, and unlike text, CSV holds every row of a long table.
    "result.table": _Equivalent("--show {argument} --format csv", "TABLE", _PLUGIN_OPTION),
    "result.to_frame": _Equivalent("--format csv"),
}
_PLOT_KEYWORDS = ("column", "model", "values")
"""The options that a plot's advice names by themselves, without saying which plot it is."""

# A quote that touches a word on its outer side is an apostrophe.
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^\\])*?'|"(?:\\.|[^\\"])*")(?!\w)"""
_ARGUMENTS = rf"\((?:{_QUOTED}|\([^()]*\)|[^()])*+\)"
_PYTHON_NAME = rf"(?:fi|result)\.\w+(?:{_ARGUMENTS})?"
_VALUE = (
    rf"{_QUOTED}|{_PYTHON_NAME}|-?\d*\.?\d+|True|[A-Z][A-Z_]*|\.\.\."
    rf"|\[(?:{_QUOTED}|[^][])*+\]|\{{(?:{_QUOTED}|\{{[^{{}}]*\}}|[^{{}}])*+\}}"
)
# These two keep a part of a file's name, as in scores/time=2/result.pairs.csv, from matching.
_START = r"(?<![^\s(`])"
_END = r"(?![\w/\\=]|[.-]\w)"
_TOKEN = re.compile(
    rf"{_START}(?P<call>{_PYTHON_NAME}){_END}"
    rf"|{_START}(?P<keyword>[a-z_]+)=(?:(?P<value>{_VALUE})|(?![^\s.,;:)`])){_END}"
    # The rest are matched only to be passed over: the user's text, a flag with its NAME=VALUE,
    # and any other call, such as the term bs(age, df=5).
    rf"|{_QUOTED}|--[a-z-]+ \w+=|\b\w+{_ARGUMENTS}"
)
_NEEDS_NO_QUOTES = re.compile(r"-?\w[\w.,=/:-]*")


class Spelling:
    """Translates text for a program. Which keywords have flags comes from its commands' options.

    Whatever has no equivalent stays as it is, in Python's spelling, and so does text in quotes.
    """

    def __init__(self, program: click.Command) -> None:
        # Advice may lead to another command, as in "use fi.compare with test=".
        commands = program.commands.values() if isinstance(program, click.Group) else [program]
        self._options: dict[str | None, click.Option] = {}
        for command in commands:
            for parameter in command.params:
                if isinstance(parameter, click.Option):
                    self._options.setdefault(parameter.name, parameter)

    @classmethod
    def current(cls) -> "Spelling":
        """The spelling of the program that is running."""
        return cls(click.get_current_context().find_root().command)

    def in_advice(self) -> AbstractContextManager[None]:
        """A block in which the advice of printed notes is translated."""
        return advice_spelled(self)

    def __call__(self, text: str) -> str:
        """Translate every Python spelling in a text."""
        return _TOKEN.sub(lambda token: self._translated(token) or token[0], text)

    def _translated(self, token: re.Match[str]) -> str | None:
        keyword = token["keyword"]
        source = token["call"] or token["value"]
        try:
            node = ast.parse(source, mode="eval").body if source else None
        except (SyntaxError, ValueError):
            return None
        if keyword is None:
            return None if node is None else self._call(node)
        if keyword in _PLOT_KEYWORDS:
            value = "VALUE" if node is None else _shell_word(_text_of(node))
            return _PLUGIN_OPTION.format(argument="PLOT", keyword=keyword, value=value)
        flag = self._flag(keyword, None)
        if flag and source and source.startswith("'"):  # The user's own text keeps its quotes.
            return f"{flag} {source}"
        return self._flag(keyword, node)

    def _call(self, node: ast.expr) -> str | None:
        """The words for a call or an attribute of fitindex, if the command has them."""
        call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        name = ast.unparse(call.func)
        equivalent = _EQUIVALENTS.get(name)
        if equivalent is None:
            return None
        literals = [_shell_word(_text_of(given)) for given in call.args if _is_literal(given)]
        argument = literals[0] if literals else equivalent.default
        words = [equivalent.words.format(argument=argument).strip()]
        if name == "result.render" and literals:
            words.append(f"--format {argument}")
        for given in call.keywords:
            flag = self._flag(given.arg, given.value)
            if flag is None and not equivalent.other_keyword:
                return None
            value = _shell_word(_text_of(given.value))
            other = equivalent.other_keyword.format(
                argument=argument, keyword=given.arg, value=value
            )
            words.append(flag or other)
        return " ".join(filter(None, words))

    def _flag(self, keyword: str | None, value: ast.expr | None) -> str | None:
        """The flag for a keyword, with the value if there is one. None if there is no such flag."""
        if keyword == "reference" and isinstance(value, ast.Dict):
            keyword = "reference_level"  # A formula's levels, and not the model to test against.
        option = self._options.get(keyword)
        if option is None:
            return None
        flag = option.opts[-1]
        if value is None:
            return flag
        if isinstance(value, ast.Call | ast.Attribute):  # As in cutoff=fi.Cutoff("youden").
            return self._call(value)
        if option.is_flag:
            return flag if _text_of(value) == "True" else None
        if isinstance(value, ast.Set):  # A note's placeholder, which is filled in afterwards.
            return f"{flag} {_text_of(value)}"
        if _text_of(value) == "...":
            return f"{flag} {option.metavar or '...'}"
        if isinstance(value, ast.Dict):
            words = list(_assignments(value))
        elif isinstance(value, ast.List) and option.callback not in (listed, listed_or_none):
            words = [_text_of(item) for item in value.elts]
        else:
            words = [_text_of(value)]
        return " ".join(f"{flag} {_shell_word(word)}" for word in words)


def _is_literal(node: ast.expr) -> bool:
    """Whether an argument is a value, as opposed to a stand-in such as `model` or `...`."""
    return isinstance(node, ast.Constant) and node.value is not Ellipsis


def _text_of(node: ast.expr) -> str:
    """A Python value as it is typed after a flag, without quotes."""
    if isinstance(node, ast.List):
        return ",".join(map(_text_of, node.elts)) or "none"
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return ast.unparse(node)


def _assignments(mapping: ast.Dict) -> Iterator[str]:
    """NAME=VALUE for each entry of a mapping, or KEY.NAME=VALUE for a mapping of mappings."""
    for key, value in zip(mapping.keys, mapping.values, strict=True):
        name = "" if key is None else _text_of(key)
        if isinstance(value, ast.Dict):
            yield from (f"{name}.{inner}" for inner in _assignments(value))
        else:
            yield f"{name}={_text_of(value)}"


def _shell_word(text: str) -> str:
    """Quote a value unless it is a plain word. Windows needs the quotes to be double."""
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else f'"{text}"'
