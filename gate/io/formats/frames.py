"""Load the pandas, Polars, Arrow and Spark frames that are passed to the Python API."""

from typing import Any

lazy import polars as pl

from gate.dataframe.conversion import to_text
from gate.dataframe.operations import Table
from gate.io.formats.arrays import build_table_from_columns
from gate.io.formats.limits import require_column_limit
from gate.io.formats.sheet import convert_if_matrix
from gate.io.input_spec import InputSpec
from gate.io.matrix.axes import infer_axis_from_column_title
from gate.io.matrix.model import RawMatrix
lazy from gate.dataframe.polars_backend import build_table as build_polars_table
lazy from gate.dataframe.spark_backend import build_table as build_spark_table


def load_frame(source_name: str, data: Any, input_spec: InputSpec) -> Table | RawMatrix | None:
    """Load `data` under the name `source_name`, or return None if it is not a supported frame.

    A frame is recognised by the modules of its class and base classes, so that no library is
    imported for the test. Except on Spark, it may hold a confusion matrix if the task of
    `input_spec` has one.
    """
    data_type = type(data)
    if not hasattr(data_type, "columns"):
        return None
    libraries = {base.__module__.partition(".")[0] for base in data_type.__mro__}
    if "pyspark" in libraries:
        require_column_limit(source_name, len(data.columns))
        is_pandas_on_spark = hasattr(data_type, "to_spark")
        return build_spark_table(source_name, data.to_spark() if is_pandas_on_spark else data)
    if "pandas" in libraries:
        return _load_pandas_frame(source_name, data, input_spec)
    if "polars" in libraries:
        table = build_polars_table(source_name, lambda: data.lazy())
    elif "pyarrow" in libraries:
        table = build_polars_table(source_name, lambda: pl.DataFrame(data).lazy())
    else:
        return None
    require_column_limit(source_name, len(table.header))
    return convert_if_matrix(table, input_spec)


def _load_pandas_frame(source_name: str, frame: Any, input_spec: InputSpec) -> Table | RawMatrix:
    """Load a pandas `frame`, whose index gives the row names of a matrix or columns of a table.

    In a table, each index level becomes a leading column unless a column already has its name. An
    unnamed level is called "index".
    """
    header = list(map(to_text, frame.columns))
    columns = [frame.iloc[:, position] for position in range(len(header))]
    truth_axis = infer_axis_from_column_title(to_text(frame.columns.name))
    contents = convert_if_matrix(
        build_table_from_columns(source_name, header, columns),
        input_spec,
        index=frame.index,
        index_name=to_text(frame.index.name),
        default_truth_axis=truth_axis,
    )
    if isinstance(contents, RawMatrix):
        return contents
    level_names = ["index" if name is None else to_text(name) for name in frame.index.names]
    levels_by_name = {name: level for level, name in enumerate(level_names) if name not in header}
    index_columns = [frame.index.get_level_values(level) for level in levels_by_name.values()]
    return build_table_from_columns(
        source_name, [*levels_by_name, *header], [*index_columns, *columns]
    )
