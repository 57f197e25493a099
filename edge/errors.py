"""The error that users see."""


class InputError(ValueError):
    """A file or option cannot be used. The message names the place, the cause and the way out."""
