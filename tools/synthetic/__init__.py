"""Writes transcoder-mini's corpus: small synthetic functions with unit tests, from a seed."""
