"""Engines answer a few questions about a block of rows. All give the same answers.

Three read or call a model: `predict`, `linear` and `trees`. Three are made of others:
`mapped` puts a function after an engine, `pipeline` puts transformers before one, and
`sums` adds several. `choosing` builds the fastest that passes the test in `checking`.
"""

from effectscope.engines.base import Engine, ShapleyRequest, ShapleyValues
from effectscope.engines.choosing import Engines

__all__ = ["Engine", "Engines", "ShapleyRequest", "ShapleyValues"]
