"""Calls the command line in this process."""

import io
from typing import NamedTuple
from unittest import mock

import pytest

from spotwing.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def spotwing(*arguments, answer=""):
    out, err = io.StringIO(), io.StringIO()
    streams = mock.patch.multiple("sys", stdin=io.StringIO(answer), stdout=out, stderr=err)
    with streams, pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return Result(ended.value.code, out.getvalue(), err.getvalue())


def printed_by(*arguments):
    """Return the output of a command that must succeed."""
    status, out, err = spotwing(*arguments)
    assert status == 0, err
    return out
