"""How far a position may be from the truth, and the margin that follows for boundaries and no-spray zones."""

RTK_FIXED_M, RTK_FLOAT_M, PLAIN_FIX_M = 0.05, 0.5, 2.5
RTK_FLOAT, RTK_FIXED = 5, 6  # fix types, as in GPS_RAW_INT
SIGMAS = 4  # a receiver reports about one standard deviation, and knows nothing of its own bias
AIM_M = 0.25  # for errors of timing and attitude, and a spray's soft edge


def position_error_m(fix_type: int, accuracy_m: float | None = None) -> float:
    """Return the most that the position is taken to be off. A receiver's own claim can only add to it."""
    least_m = {RTK_FIXED: RTK_FIXED_M, RTK_FLOAT: RTK_FLOAT_M}.get(fix_type, PLAIN_FIX_M)
    return max(least_m, SIGMAS * (accuracy_m or 0.0))


def margin_m(fix_type: int, accuracy_m: float | None = None) -> float:
    return position_error_m(fix_type, accuracy_m) + AIM_M
