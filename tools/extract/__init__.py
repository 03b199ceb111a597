"""Extracts functions from source code, for tools/extract-functions."""
