"""A column of a text file or sheet, before it is read as numbers or labels."""

import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


class Cells(NamedTuple):
    """Row i shows `texts[codes[i]]`. Every text is in some row, and has no spaces around it."""

    codes: NDArray[Any]
    texts: Any  # A pyarrow array of strings.
    values: NDArray[Any] | None = None  # In a sheet, the typed value behind each text.

    @staticmethod
    def of(strings: Any) -> "Cells":
        """From a pyarrow ChunkedArray of strings, which may be dictionary-encoded."""
        coded = pa.types.is_dictionary(strings.type)
        encoded = strings.unify_dictionaries() if coded else strings.dictionary_encode()
        texts = encoded.chunks[-1].dictionary
        parts = [chunk.indices.to_numpy() for chunk in encoded.chunks]
        codes = np.concatenate(parts, dtype=np.min_scalar_type(len(texts)), casting="unsafe")
        if (trimmed := pc.utf8_trim_whitespace(texts)).equals(texts):
            return Cells(codes, texts)
        merged = trimmed.dictionary_encode()
        return Cells(merged.indices.to_numpy().astype(codes.dtype)[codes], merged.dictionary)

    def rows_with(self, text: str) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self.codes == pc.index(self.texts, text).as_py()
        return found

    def text(self, row: int) -> str:
        return tidy(self.texts[int(self.codes[row])].as_py())

    def take(self, rows: NDArray[Any]) -> "Cells":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        values = None if self.values is None else self.values[used]
        return Cells(codes, self.texts.take(pa.array(used)), values)


def tidy(label: str) -> str:
    """Normalise a label's invisible differences: its spacing, and the encoding of accents."""
    return " ".join(unicodedata.normalize("NFC", label).split())
