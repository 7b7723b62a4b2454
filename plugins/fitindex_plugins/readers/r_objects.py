"""The objects that the library rdata parses, and the columns of pandas that they stand for.

The library's own conversion takes a whole workspace at once, so one odd object would stop it. It
also loses the attributes that make a number a date, or give it a label.
"""

import importlib
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.readers.codebook import Codebook

if TYPE_CHECKING:
    from rdata.parser import RObject

_SECONDS_IN_DAY = 86_400


@dataclass(frozen=True)
class RValue:
    """One object of R, with the encoding of any text in it that declares none."""

    stored: "RObject"
    encoding: str

    @property
    def classes(self) -> list[str]:
        return self.attribute("class")

    @property
    def is_data_frame(self) -> bool:
        """Whether it is a data frame, as a tibble and a data.table are too."""
        return self._type == "VEC" and "data.frame" in self.classes

    @property
    def is_column(self) -> bool:
        """Whether it has one plain value in each row. `scale()` gives a matrix of one column."""
        n_columns = math.prod(self.attribute("dim")[1:])
        return self._type in ("LGL", "INT", "REAL", "STR") and n_columns == 1

    def entries(self) -> dict[str, "RValue"]:
        """The named items of a pairlist, in which R keeps a workspace or an object's attributes."""
        entries = {}
        node = self.stored
        while node.info.type.name == "LIST":
            item, rest = node.value
            if node.tag is not None:
                symbol = node.tag.referenced_object or node.tag
                entries[str(self._text(symbol.value))] = replace(self, stored=item)
            node = rest
        return entries

    def elements(self) -> list["RValue"]:
        """The items of a list, such as the columns of a data frame."""
        return [replace(self, stored=item) for item in self.stored.value]

    def attribute(self, name: str) -> list[Any]:
        """The values of an attribute, or none if the object lacks it."""
        attribute = self._attributes().get(name)
        return attribute._plain_vector().tolist() if attribute and attribute.is_column else []

    def column(self) -> pd.Series:
        """The vector as the kind of column that its class stands for."""
        classes = self.classes
        if "integer64" in classes:
            return _long_integers(self.stored.value)
        values = self._plain_vector()
        if "factor" in classes:
            # `addNA()` makes a level of the missing value, and R then fits it as any other.
            levels = ["<NA>" if level is None else level for level in self.attribute("levels")]
            codes = values.fillna(0).to_numpy(int) - 1
            dtype = pd.CategoricalDtype(levels, ordered="ordered" in classes)
            return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))
        if "Date" in classes:
            return _times(values // 1 * float(_SECONDS_IN_DAY))
        if "POSIXct" in classes:
            zones = self.attribute("tzone")
            zone = zones[0] if zones and zones[0] else "UTC"
            return pd.Series(_times(values).dt.tz_localize("UTC").dt.tz_convert(zone))
        return values

    def codebook(self) -> Codebook:
        """The labels and the missing values that the package haven keeps in attributes."""
        labels = {}
        if codes := self._attributes().get("labels"):
            pairs = zip(self.attribute("labels"), codes.attribute("names"), strict=False)
            # Stata's tagged missing values have labels too.
            labels = {code: label for code, label in pairs if pd.notna(code)}
        missing = [(code, code) for code in self.attribute("na_values")]
        if limits := self.attribute("na_range"):
            missing.append((limits[0], limits[1]))
        description = " ".join(map(str, self.attribute("label")))
        return Codebook(description, labels, missing)

    @property
    def _type(self) -> str:
        return self.stored.info.type.name

    def _attributes(self) -> dict[str, "RValue"]:
        attributes = self.stored.attributes
        return {} if attributes is None else replace(self, stored=attributes).entries()

    def _plain_vector(self) -> pd.Series:
        """The vector's numbers, truths or texts, whatever its class."""
        values = self.stored.value
        if self._type == "STR":
            return pd.Series([self._text(text) for text in values], dtype=object)
        if self._type == "REAL":
            # R's NA is a signalling NaN, on which arithmetic would warn.
            return pd.Series(np.where(np.isnan(values), np.nan, values))
        column = pd.Series(np.ma.getdata(values), dtype=bool if self._type == "LGL" else np.int64)
        return column.mask(np.ma.getmaskarray(values))

    def _text(self, stored: "RObject") -> str | None:
        convert_char = importlib.import_module("rdata.conversion").convert_char
        text: str | bytes | None = convert_char(stored, default_encoding=self.encoding)
        if isinstance(text, bytes):
            raise fi.InputError(
                f"The file has text that is not {self.encoding}. Name its encoding, as in "
                'encoding="cp1252".'
            )
        return text


def _times(seconds: pd.Series) -> pd.Series:
    """Return the times that are so many seconds after 1970 began. An infinite one is missing."""
    microseconds = (seconds.where(np.isfinite(seconds)) * 1e6).round()
    return pd.Series(microseconds.to_numpy().astype("datetime64[us]"))


def _long_integers(doubles: Array) -> pd.Series:
    """Return the integers that the package bit64 keeps in the bits of doubles."""
    integers = np.asarray(doubles, np.float64).view(np.int64)
    is_missing = integers == np.iinfo(np.int64).min
    return pd.Series(pd.arrays.IntegerArray(integers, is_missing) if is_missing.any() else integers)
