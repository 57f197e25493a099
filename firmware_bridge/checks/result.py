"""What a check found."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    passed: bool
    found: str
    fix: str = ""  # empty when it passed


def verdict(name: str, passed: bool, found: str, fix: str) -> Check:
    return Check(name, passed, found, "" if passed else fix)


def failure(name: str, message: str) -> Check:
    """Split a message into its first sentence, the cause, and the rest, the way out."""
    cause, stop, fix = message.partition(". ")
    return Check(name, False, cause + stop.strip(), fix)
