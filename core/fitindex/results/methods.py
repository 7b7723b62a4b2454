"""The Methods paragraph and its references."""

import functools
import math
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import resources
from typing import NamedTuple, TypeAlias

from fitindex.engine.info import IndexInfo, MeasureInfo
from fitindex.engine.result import Result
from fitindex.errors import in_words
from fitindex.methods import (
    D2,
    ON_SCALE,
    ON_TRAINING_DATA,
    POOLED_BY,
    RUBIN,
    WITH_TEST,
    Method,
    references_of,
)
from fitindex.notes import Note, worded
from fitindex.phrases import series
from fitindex.results.parts import Overview, PairResult, TableResult

NOT_RECORDED = "This result was saved without a record of its methods. Run the analysis again."
_HOLM = Method("Holm's adjustment for multiple comparisons", "Holm (1979)")
_ASSESSED_BY_GROUP = {
    "likelihood": "overall fit",
    "goodness_of_fit": "goodness of fit",
    "pseudo_r2": "explained variation",
    "ranking": "discrimination",
    "classification": "classification",
    "scores": "overall performance",
    "calibration": "calibration",
}
_DESIGN_CODES = ("design", "censoring", "pooled")
"""The codes of the sentences that follow all the others on the data, in their order."""
_INTERVALS_CODE = "intervals"
_MOST_TRANSFORMED_NAMED = 3
_SCALE = re.compile(ON_SCALE.format("", r"(\w+)"))

Measured: TypeAlias = tuple[str, Result]
"""A measure's name inside a sentence, with one of its results."""


def methods_section(
    overview: Overview,
    cells: Iterable[tuple[MeasureInfo, Result]],
    pairs: Sequence[PairResult],
    tables: Iterable[TableResult],
    versions: Mapping[str, str],
    typeset: Callable[[str], str] = str,
    label_of: Callable[[str], str] = str,
) -> list[str]:
    """Return the Methods paragraph on these parts of a report, then a line for each work cited.

    `typeset` is applied only to plugins' labels, since other sentences may hold the user's names.
    `label_of` returns the label of a column.
    """
    if not overview.methods:
        return [NOT_RECORDED]
    cells = [(info, result) for info, result in cells if result.status == "ok"]
    tables = [table for table in tables if table.methods]
    verdicts = [table for table in tables if table.info.verdict]
    on_intervals = [text for text in overview.methods if _code_of(text) == _INTERVALS_CODE]
    on_study = [text for text in overview.methods if _code_of(text) != _INTERVALS_CODE]

    paragraph = _Paragraph(typeset, label_of)
    paragraph.add_all(sorted(on_study, key=_stage_of))
    paragraph.add_measures([info for info, _ in cells], overview.titles)
    for table in verdicts:
        paragraph.add_ranking(table.methods)
    paragraph.add_pairs([pair for pair in pairs if pair.result.status == "ok"])
    paragraph.add_all(on_intervals)
    paragraph.add_inference(cells, overview.level)
    paragraph.add_tables([table for table in tables if not table.info.verdict])
    software = (f"{name} {version}" for name, version in versions.items())
    paragraph.add(f"Analyses used {in_words(software)}")

    citations = sorted(paragraph.citations, key=str.casefold)
    return [str(paragraph), *(_works().get(citation, citation) for citation in citations)]


def _code_of(sentence: str) -> str:
    return sentence.code if isinstance(sentence, Note) else ""


def _stage_of(sentence: str) -> int:
    """Say how late a sentence on the study comes. Those with no code of the design come first."""
    code = _code_of(sentence)
    return _DESIGN_CODES.index(code) if code in _DESIGN_CODES else -1


class _Inference(NamedTuple):
    """A result's method, without the qualifiers that the paragraph states once for all results."""

    method: str
    scale: str
    """The scale on which the interval was built, if it was transformed."""
    test: str
    """The method of the p-value, if that is another."""
    by_d2: bool
    """Whether the p-values of several imputations were pooled by the D2 test."""

    @classmethod
    def of(cls, method: str) -> "_Inference":
        text = method.replace(ON_TRAINING_DATA.format(""), "")
        references = references_of(method)
        for pooling in (RUBIN, D2):
            if (qualifier := POOLED_BY.format("", pooling)) in text:
                text = text.replace(qualifier, "")
                references = tuple(work for work in references if work not in pooling.references)
        name, _, test = text.partition(WITH_TEST.format("", ""))
        scale = _SCALE.search(name)
        name = _SCALE.sub("", name)
        # A plugin's method may state its own scale, which pooling then repeats.
        scale_name = scale[1] if scale and f"{scale[1]} scale" not in name else ""
        if test:  # The interval's work is listed first, and the others are the test's.
            test = Method(_SCALE.sub("", test), *references)
            references = references[:1]
        return cls(Method(name, *references), scale_name, test, POOLED_BY.format("", D2) in method)


class _Paragraph:
    """The sentences so far. A work is cited only where it is first needed."""

    def __init__(self, typeset: Callable[[str], str], label_of: Callable[[str], str]) -> None:
        self.citations: set[str] = set()
        self._typeset = typeset
        self._label_of = label_of
        self._sentences: list[str] = []
        self._comparing_methods: set[str] = set()
        """The tests that the sentences on comparing models have named."""
        self._needs_d2 = False

    def __str__(self) -> str:
        return " ".join(f"{sentence}." for sentence in self._sentences)

    def add(self, sentence: str) -> None:
        self._sentences.append(self._cited(sentence))

    def add_all(self, sentences: Iterable[str]) -> None:
        for sentence in sentences:
            self.add(sentence)

    def add_measures(self, infos: Iterable[MeasureInfo], titles: Mapping[str, str]) -> None:
        """List the measures by what they assess."""
        names_by_group: dict[str, list[str]] = {}
        for info in {info.key: info for info in infos if info.group != "sample"}.values():
            name = Method(self._name_of(info), *info.references)
            names_by_group.setdefault(info.group, []).append(name)
        ungrouped = names_by_group.pop("other", [])
        clauses = []
        for group, names in names_by_group.items():
            title = titles.get(group, group.replace("_", " "))
            assessed = _ASSESSED_BY_GROUP.get(group) or _inside_sentence(title)
            clauses.append(f"{assessed} by {self._listed(names)}")
        if clauses:
            self.add(f"We assessed {_clauses(clauses)}")
        if ungrouped:
            self.add(f"We {'also ' if clauses else ''}report {self._listed(ungrouped)}")

    def add_ranking(self, methods: Sequence[str]) -> None:
        """Describe the verdict, whose methods are its criterion, its tests and any adjustment."""
        criterion, *others = methods
        adjustments = [method for method in others if "multiple comparisons" in method]
        tests = [self._inference(method).method for method in others if method not in adjustments]
        sentence = f"Models were ranked by {self._cited(criterion)}"
        if tests:
            sentence += f" and compared using {self._listed(tests)}"
        if adjustments:
            sentence += f", with {self._listed(adjustments)}"
        self._comparing_methods.update(tests)
        self.add(sentence)

    def add_pairs(self, pairs: Sequence[PairResult]) -> None:
        """Describe the tests in the table of pairs."""
        measured = _with_methods((self._typeset(pair.info.label), pair.result) for pair in pairs)
        if not measured:
            return
        names_by_method = self._names_by_method(measured)
        if self._comparing_methods == names_by_method.keys():
            sentence = "Other pairwise comparisons used the same method"
        else:
            sentence = f"Pairwise comparisons used {self._methods_for(names_by_method)}"
        if any(pair.p_holm > pair.result.p_value for pair in pairs):
            sentence += f", with {self._cited(_HOLM)}"
        self._comparing_methods.update(names_by_method)
        self.add(sentence)

    def add_inference(
        self, cells: Iterable[tuple[MeasureInfo, Result]], level: float | None
    ) -> None:
        """Give the methods of the matrix's intervals, and then those of its p-values."""
        measured = _with_methods((self._name_of(info), result) for info, result in cells)
        intervals = [(name, result) for name, result in measured if _has_interval(result)]
        rest = [(name, result) for name, result in measured if not _has_interval(result)]
        tests = [(name, result) for name, result in rest if not math.isnan(result.p_value)]
        others = [(name, result) for name, result in rest if math.isnan(result.p_value)]
        percent = f"{100 * level:g}% " if level else ""
        if intervals:
            self.add(f"The {percent}confidence intervals used {self._interval_methods(intervals)}")
            self._add_scales(intervals)
        elif level:
            self.add(f"The confidence level was {percent.strip()}")
        names_by_test = self._names_by_method(tests)
        for name, result in intervals:
            if test := self._inference(result.method).test:
                names_by_test.setdefault(test, {})[name] = None
        if names_by_test:
            self.add(f"P-values came from {self._methods_for(names_by_test)}")
        for method, names in self._names_by_method(others).items():
            self.add(f"For {in_words(names)}, we used {self._cited(method)}")
        if self._needs_d2:
            self.add(f"Chi-square tests were pooled over the imputations by {self._cited(D2)}")

    def add_tables(self, tables: Iterable[TableResult]) -> None:
        """Give the methods of the other tables. Tables with the same methods share a sentence."""
        labels_by_methods: dict[tuple[str, ...], list[str]] = {}
        for table in tables:
            label = _inside_sentence(self._typeset(table.info.label))
            labels_by_methods.setdefault(tuple(table.methods), []).append(label)
        for methods, labels in labels_by_methods.items():
            self.add(f"For {in_words(labels)}, we used {self._listed(methods)}")

    def _interval_methods(self, intervals: Sequence[Measured]) -> str:
        """Name each method of the intervals. The commonest needs no list of its measures."""
        names_by_method = self._names_by_method(intervals)
        commonest = max(names_by_method, key=lambda method: len(names_by_method[method]))
        common_names = names_by_method.pop(commonest)
        if names_by_method:
            others = ["the other measures"] if len(common_names) > 2 else common_names
            clauses = [self._used_for(method, names) for method, names in names_by_method.items()]
            return _clauses([*clauses, self._used_for(commonest, others)])
        if self._comparing_methods == {commonest}:
            return "the same method as the comparisons"
        return self._cited(commonest)

    def _add_scales(self, intervals: Sequence[Measured]) -> None:
        """Say on which scales intervals were built, and for which measures if those are few."""
        names_by_scale: dict[str, dict[str, None]] = {}
        for name, result in intervals:
            if scale := self._inference(result.method).scale:
                names_by_scale.setdefault(scale, {})[name] = None
        if sum(map(len, names_by_scale.values())) > _MOST_TRANSFORMED_NAMED:
            scales = series(names_by_scale, "or")
            self.add(f"Intervals were computed on the {scales} scale where appropriate")
        elif names_by_scale:
            clauses = [
                f"on the {scale} scale for {in_words(names)}"
                for scale, names in names_by_scale.items()
            ]
            self.add(f"Intervals were computed {_clauses(clauses)}")

    def _methods_for(self, names_by_method: Mapping[str, Iterable[str]]) -> str:
        """List methods, each with its measures unless the method's own name tells which."""
        clauses = []
        for method, names in names_by_method.items():
            is_evident = all(_is_named_after(method, name) for name in names)
            clauses.append(self._cited(method) if is_evident else self._used_for(method, names))
        return _clauses(clauses)

    def _used_for(self, method: str, names: Iterable[str]) -> str:
        """Follow a method with its measures, after a comma if the method ends in a clause."""
        comma = "," if ", " in method else ""
        return f"{self._cited(method)}{comma} for {in_words(names)}"

    def _names_by_method(self, measured: Iterable[Measured]) -> dict[str, dict[str, None]]:
        """Group the measures by their method. The inner keys are an ordered set."""
        names: dict[str, dict[str, None]] = {}
        for name, result in measured:
            names.setdefault(self._inference(result.method).method, {})[name] = None
        return names

    def _inference(self, method: str) -> _Inference:
        inference = _Inference.of(method)
        self._needs_d2 |= inference.by_d2
        return inference

    def _name_of(self, info: MeasureInfo) -> str:
        in_text = info.in_text if isinstance(info, IndexInfo) else ""
        return self._typeset(in_text or info.label)

    def _listed(self, texts: Iterable[str]) -> str:
        return series(map(self._cited, dict.fromkeys(texts)))

    def _cited(self, text: str) -> str:
        """Return a text with its labels and its new citations, such as "the test (Vuong 1989)"."""
        new = [citation for citation in references_of(text) if citation not in self.citations]
        self.citations.update(new)
        words = str(worded(text, self._label_of))
        bracketed = [citation for citation in map(_in_brackets, new) if citation not in words]
        return f"{words} ({'; '.join(bracketed)})" if bracketed else words


def _with_methods(measured: Iterable[Measured]) -> list[Measured]:
    """Return those of the results, and of their corrected tests, that have a method."""
    return [
        (name, reported)
        for name, result in measured
        for reported in (result, result.remedy)
        if reported is not None and reported.method
    ]


def _has_interval(result: Result) -> bool:
    return not math.isnan(result.lower)


def _is_named_after(method: str, measure: str) -> bool:
    """Whether a method's name has the first word of a measure's, as Stukel's test has."""
    first_word = re.search(r"\w{4,}", measure.casefold())
    return first_word is not None and first_word[0] in method.casefold()


def _clauses(clauses: Sequence[str]) -> str:
    """Join clauses, with semicolons if any is itself a list."""
    has_list = any(", " in clause or " and " in clause for clause in clauses)
    return series(clauses, separator="; " if has_list else ", ")


def _inside_sentence(heading: str) -> str:
    """Return a heading without its first capital, unless it starts with an abbreviation."""
    return heading[0].lower() + heading[1:] if heading[1:2].islower() else heading


def _in_brackets(citation: str) -> str:
    """Return a citation as it stands inside brackets, such as "DeLong et al. 1988"."""
    return _short_citations().get(citation, citation).replace(" (", " ").replace(")", "")


@functools.cache
def _short_citations() -> dict[str, str]:
    """Return "et al." for each work of three or more authors, unless two works would share it."""
    short = {citation: re.sub(r", .* \(", " et al. (", citation) for citation in _works()}
    counts = Counter(short.values())
    return {citation: text for citation, text in short.items() if counts[text] == 1}


@functools.cache
def _works() -> dict[str, str]:
    """Return the full reference of each citation that fitindex's own methods make."""
    return tomllib.loads(resources.files(__package__).joinpath("works.toml").read_text("utf-8"))
