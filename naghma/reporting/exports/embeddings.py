"""The passages of an archive with their vectors, as Parquet."""

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from naghma.labelling.search import PassageIndex
from naghma.reporting.exports.files import Files


def embeddings(index: PassageIndex) -> Files:
    """One row a chunk that has a vector: `file`, `start_s`, `end_s`, and `embedding`, a list of float32."""
    rows = np.flatnonzero(index.vectors.any(axis=1))
    chunks = index.chunks.iloc[rows]
    recordings = index.recordings.iloc[chunks["recording"]]
    columns = {
        "file": pa.array(recordings["file"].tolist(), pa.string()),
        "start_s": chunks["start_s"].to_numpy(float),
        "end_s": np.minimum(chunks["end_s"].to_numpy(float), recordings["duration_s"].to_numpy()),
        "embedding": pa.FixedSizeListArray.from_arrays(index.vectors[rows].ravel(), index.vectors.shape[1]),
    }
    written = pa.BufferOutputStream()
    parquet.write_table(pa.table(columns), written, use_dictionary=["file"], row_group_size=20_000)
    yield "embeddings.parquet", written.getvalue().to_pybytes()
