"""Dataframe operations that give the same results on Polars and on Spark.

The rest of the gate handles rows as Narwhals lazy frames, so each rule about rows is written once.
This package adds the operations that Narwhals lacks or runs too slowly, and implements each of
them in two backends.

Start at `operations`, which is the interface of the package. The other modules are:

- `col`: the names of the columns that every stage of the pipeline shares.
- `conversion` and `literals`: conversions of single cells, in plain Python.
- `number_formats` and `number_columns`: decimal marks and thousands separators, by column.
- `polars_backend` and `polars_conversion`: the backend for files and in-memory data.
- `spark_backend` and `arrow_batches`: the backend for Spark DataFrames.
- `kernels`: NumPy functions that run where the rows are, in this process or on Spark executors.

Terms used throughout the package:

- A *table* is an input that has been opened, but whose columns have not been read yet.
- A *frame* is a Narwhals lazy frame. A *native* frame is the Polars or Spark object inside it.
- A *cell* is one value of a table, as the text that a CSV file would hold. Missing cells are "".
- A *role* is the meaning of a table's column, such as `truth` or `id`. A frame's columns are named
  after their roles.

To add an operation, write a function in `operations` and one of the same name in each backend.
Backends are imported lazily: a check of two confusion matrices loads no dataframe library, and
PySpark is optional.
"""
