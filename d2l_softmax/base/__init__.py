"""Errors, options, reports and safe folders. Nothing here imports torch."""
