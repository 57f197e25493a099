"""Calls the command line in this process."""

import contextlib
import io
from typing import NamedTuple

import pytest

from spotwing.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def spotwing(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return Result(ended.value.code, out.getvalue(), err.getvalue())
