"""Turn the command line's MODEL words, and the options that describe them, into models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import fitindex as fi
from fitindex.cli.arguments import option_value, references_from
from fitindex.cli.columns import may_use
from fitindex.errors import InputError, check_choice
from fitindex.models.calibrated import Calibrated
from fitindex.models.chosen_cutoff import Cutoff
from fitindex.models.given import Predictions
from fitindex.models.model import Specification

Model = Specification | Calibrated

_NAMED = re.compile(r"([^~=(`]+)=(?!=)(.+)", re.DOTALL)
"""Matches NAME=MODEL. An "=" after ~, a bracket or a backtick is a part of the model."""
_FORMULA_OPTIONS = ("link", "family", "offset", "select", "penalty", "impute")
_COLUMN_OPTIONS = ("scale", "higher", "n_params")


@dataclass
class _TypedModel:
    """A model as it was typed, with the keyword arguments that the options have given it so far."""

    kind: Literal["formula", "equation", "column"]
    text: str
    settings: dict[str, Any] = field(default_factory=dict)


def models_from(words: Sequence[str], arguments: dict[str, Any]) -> dict[str, Model]:
    """The models by name. The options that describe models are removed from `arguments`."""
    drafts = _drafts(words, arguments.pop("equation", ()))
    for option in (*_FORMULA_OPTIONS, *_COLUMN_OPTIONS):
        for word in arguments.pop(option, ()):
            _set_option(drafts, option, word)
    formulas = {name: drafts[name] for name in _names_of(drafts, "formula")}
    _set_shrink(formulas, arguments.pop("shrink"), arguments.pop("shrink_only"))
    _set_base(formulas, arguments.pop("base"))
    _set_references(formulas, arguments.pop("reference_level"))

    classes = arguments.pop("classes")
    models: dict[str, Model] = {name: _build(draft, classes) for name, draft in drafts.items()}
    if classes and all(getattr(model, "classes", None) is None for model in models.values()):
        raise InputError(
            "--classes needs --family ordinal or multinomial. For two classes, use --event."
        )
    cutoff = arguments.get("cutoff")
    if isinstance(cutoff, Cutoff) and not cutoff.rule:
        target = cutoff._target[0]
        if target in drafts:
            raise InputError(
                f"--cutoff {target}= is ambiguous, because a rule and a model share that name. "
                "Rename the model: NAME=MODEL."
            )
    return _calibrated(models, arguments.pop("calibrate", ()))


def _drafts(words: Sequence[str], equations: Sequence[str]) -> dict[str, _TypedModel]:
    """The models as they were typed, by name. A model without a name goes by its text."""
    drafts: dict[str, _TypedModel] = {}

    def add(name: str, draft: _TypedModel) -> None:
        if name in drafts:
            raise InputError(f"Two models are named {name!r}. Name them: NAME=MODEL.")
        drafts[name] = draft

    for word in words:
        match = _NAMED.fullmatch(word)
        name, text = _name_and_text(word, match)
        # Without quotes, a shell splits a formula into words, and expands ~ to the home folder.
        was_unquoted = word in ("~", "+", str(Path.home()))
        lacks_tilde = match is not None and "~" not in text and " + " in text
        if was_unquoted or lacks_tilde:
            raise InputError(
                'Write a formula with ~ and in quotes, as in "died ~ age + sex". For a published '
                "equation, use --equation."
            )
        add(name, _TypedModel("formula" if "~" in text else "column", text))
    for word in equations:
        match = _NAMED.fullmatch(word)
        if match and match[1].endswith(("<", ">", "!")):  # The "=" is a part of a comparison.
            match = None
        name, text = _name_and_text(word, match)
        add(name, _TypedModel("equation", text))
    if not drafts:
        raise InputError(
            'Give at least one model: a formula such as "died ~ age + sex", a column of '
            "predictions, or --equation."
        )
    return drafts


def _name_and_text(word: str, match: re.Match[str] | None) -> tuple[str, str]:
    if match is None:
        return word, word
    return match[1].strip(), match[2].strip()


def _names_of(drafts: dict[str, _TypedModel], kind: str) -> list[str]:
    return [name for name, draft in drafts.items() if draft.kind == kind]


def _set_option(drafts: dict[str, _TypedModel], option: str, word: str) -> None:
    """Apply one [NAME=]VALUE of an option to the model named, or to all that can take it."""
    kind = "column" if option in _COLUMN_OPTIONS else "formula"
    names = _names_of(drafts, kind)
    if option == "link":
        names += _names_of(drafts, "equation")
    if not names:
        raise InputError(
            f"--{option.replace('_', '-')} applies to {kind}s, and no model is a {kind}."
        )
    chosen, _, value = word.rpartition("=")
    if chosen:
        check_choice(f"{kind} model", chosen, names)
        names = [chosen]
    elif option == "higher":  # It is meant for the columns of points, if there are any.
        names = [name for name in names if drafts[name].settings.get("scale") == "score"] or names
    for name in names:
        drafts[name].settings[option] = option_value(value) if option == "n_params" else value


def _set_shrink(formulas: dict[str, _TypedModel], shrink_all: bool, only: Sequence[str]) -> None:
    if (shrink_all or only) and not formulas:
        raise InputError("--shrink applies to formulas, and no model is a formula.")
    if shrink_all and only:
        raise InputError("Give either --shrink or --shrink-only, not both.")
    for name in formulas if shrink_all else only:
        check_choice("formula model", name, formulas)
        formulas[name].settings["shrink"] = True


def _set_base(formulas: dict[str, _TypedModel], base: str | None) -> None:
    """Give the base class to each multinomial formula."""
    if base is None:
        return
    multinomial = [
        draft for draft in formulas.values() if draft.settings.get("family") == "multinomial"
    ]
    if not multinomial:
        raise InputError("--base needs --family multinomial. For two classes, use --event.")
    for draft in multinomial:
        draft.settings["base"] = base


def _set_references(formulas: dict[str, _TypedModel], words: Sequence[str]) -> None:
    """Give each reference level to the formulas whose right-hand sides may use its column."""
    for column, level in references_from(words).items():
        users = [
            draft for draft in formulas.values() if may_use(draft.text.partition("~")[2], column)
        ]
        if not users:
            raise InputError(f"--reference-level names {column!r}, which is in no formula.")
        for draft in users:
            draft.settings.setdefault("reference", {})[column] = level


def _build(draft: _TypedModel, classes: list[str] | None) -> Specification:
    """The model of a draft. `classes` goes only to a model that has more than one event."""
    if draft.kind == "formula":
        is_binomial = draft.settings.get("family", "binomial") == "binomial"
        return fi.Formula(draft.text, classes=None if is_binomial else classes, **draft.settings)
    if draft.kind == "equation":
        return fi.Equation(draft.text, **draft.settings)
    if classes and "," in draft.text:  # It lists a column for each class.
        return Predictions(draft.text.split(","), classes=classes, **draft.settings)
    many_classes = classes if classes and len(classes) > 2 else None
    return Predictions(draft.text.strip("`"), classes=many_classes, **draft.settings)


def _calibrated(models: dict[str, Model], words: Sequence[str]) -> dict[str, Model]:
    """Wrap the models that --calibrate names, or all of them if it names none."""
    methods = {}
    for word in words:
        name, _, method = word.rpartition("=")
        methods[name] = method
    is_for_all = "" in methods
    if len(methods) < len(words) or (is_for_all and len(words) > 1):
        raise InputError("Give --calibrate once for all models, or as NAME=METHOD once for each.")
    if is_for_all:
        methods = dict.fromkeys(models, methods[""])
    for name, method in methods.items():
        check_choice("model in --calibrate", name, models)
        models[name] = Calibrated(models[name], method)  # type: ignore[arg-type]
    return models
