"""The page's process until someone opens the page: a bare interpreter. It ends when control does."""

import os
import select
import signal
import sys

NICENESS = 10  # below vision's 5


def main() -> None:
    os.nice(NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group
    listener, states, previews, journal = map(int, sys.argv[1:5])
    while listener not in select.select([listener, states], [], [])[0]:
        if not os.read(states, 1):
            return
    from edge.status.server import serve

    serve(listener, states, previews, journal, sys.argv[5])
