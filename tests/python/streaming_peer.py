"""Imports MosaicML Streaming without its largest dependencies. Benchmarks use this too."""

import importlib
import sys
from typing import Any
from unittest.mock import MagicMock

# Only its ready-made datasets and its DataLoader need these, and torchvision fails beside torch's CPU build.
_UNUSED_MODULES = (
    "streaming.multimodal",
    "streaming.text",
    "streaming.vision",
    "transformers.feature_extraction_utils",
    "transformers.tokenization_utils_base",
)


def import_streaming() -> Any:
    sys.modules.update({name: MagicMock() for name in _UNUSED_MODULES})
    return importlib.import_module("streaming")
