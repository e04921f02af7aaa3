"""`Dataset.where` and `Dataset.map`. These modules import pyarrow, so they are imported only when needed."""
