"""Which indices and pairwise tests a call has chosen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from fitindex.caching import cached
from fitindex.engine.hookspecs import KINDS
from fitindex.engine.info import RESERVED
from fitindex.engine.plugin import Index, Pairwise
from fitindex.engine.registry import Names, Registry


@dataclass(frozen=True, eq=False)
class Selection:
    """The plugins that a call's `indices`, `exclude` and `tests` stand for."""

    registry: Registry
    indices: Sequence[Index]
    requested: Sequence[str]
    """The keys, groups, sets, "default" or "all" by which the call chose the indices."""
    excluded: Sequence[str]
    """The keys and groups that the call excluded, of any kind of plugin."""
    requested_tests: Sequence[str]
    """The names by which the call chose the pairwise tests."""

    @classmethod
    def of(cls, registry: Registry, indices: Names, exclude: Names, tests: Names) -> "Selection":
        """Resolve a call's arguments. `indices` may name pairwise tests as well as indices."""
        excluded = registry._resolve(exclude, without=exclude)
        wanted = registry._resolve(indices, without=excluded)
        index_keys = set(registry.keys("index"))
        test_keys = set(registry.keys("pairwise")) - index_keys
        tests_among_indices = test_keys.intersection(wanted)

        requested = [name for name in wanted if name not in test_keys]
        names_only_tests = bool(wanted) and not requested
        if indices is None or names_only_tests:
            requested = ["default"]
        for name in tests_among_indices:
            test = registry.find("pairwise", name).info
            if test.index and not test.default:  # Show the index whose difference is tested.
                requested.append(test.index)

        # `exclude` also takes the keys of tables and warnings, which say nothing of the indices.
        other_keys = {key for kind in KINDS for key in registry.keys(kind)} - index_keys
        unwanted = [name for name in excluded if name not in other_keys or name in registry.titles]
        chosen = registry._select(requested, unwanted)

        if tests is None:
            requested_tests = wanted if tests_among_indices else ["default"]
        else:
            requested_tests = registry._resolve(tests, without=excluded)
            for name in set(requested_tests) - set(RESERVED):
                registry.find("pairwise", name)  # This refuses an unknown name.
        return cls(registry, chosen, requested, excluded, requested_tests)

    @cached
    def tests(self) -> list[Pairwise]:
        """The pairwise tests that were chosen. They are loaded when first needed."""
        names = set(self.requested_tests)
        return [
            test
            for test in self.registry.plugins("pairwise", without=self.excluded)
            if test.info.key not in self.excluded
            if names & {test.info.key, "all"} or (test.info.default and "default" in names)
        ]

    @property
    def named(self) -> list[Index]:
        """The indices that the call named, alone or by their group, unless it chose the tests."""
        if list(self.requested_tests) != ["default"]:
            return []
        return [
            index
            for index in self.indices
            if {index.info.key, index.info.group}.intersection(self.requested)
        ]

    @cached
    def optional(self) -> frozenset[str]:
        """The keys of the indices that were not named, and run only where `default_if` holds."""
        return frozenset(
            index.info.key
            for index in self.indices
            if index.info.default_if is not None and not index.info._is_among(self.requested)
        )

    def keeping(self, indices: Iterable[Index]) -> "Selection":
        """The selection with these indices in place of its own."""
        return replace(self, indices=list(indices))

    def showing(self, index: Index) -> "Selection":
        """The selection with one more index, unless the call excluded that index."""
        if {index.info.key, index.info.group}.intersection(self.excluded):
            return self
        others = [other for other in self.indices if other.info.key != index.info.key]
        return self.keeping(self.registry._in_order([*others, index]))
