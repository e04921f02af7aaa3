"""Finds and loads tokenizers. The engine does the encoding."""
