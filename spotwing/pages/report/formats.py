"""How the report writes its numbers. Every area is in square metres."""


def figure(m2: float, digits: int = 1) -> str:
    return f"{m2:,.{digits}f}"


def area(m2: float) -> str:
    return f"{figure(m2)}\N{NO-BREAK SPACE}m²"


def percent(part: float, whole: float) -> str:
    """Only nothing is 0%, and only all is 100%."""
    if not whole:
        return "–"
    share = 100 * part / whole
    return "<1%" if 1e-6 < share < 0.5 else ">99%" if 99.5 <= share < 100 - 1e-6 else f"{share:.0f}%"


def litres(amount: float | None) -> str:
    return "–" if amount is None else f"{amount:.3f}" if amount < 10 else f"{amount:,.1f}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else f"{round(seconds) // 60} min {round(seconds) % 60} s"


FILTERS = {each.__name__: each for each in (figure, area, percent, litres, duration)}
