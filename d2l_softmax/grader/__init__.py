"""`check`: compare handwritten functions with the right ones, and name their mistakes."""

from .submissions import Check, check
