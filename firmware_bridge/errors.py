"""The one error this package raises for a user's mistake."""


class LinkError(Exception):
    """A link or valve setting that cannot work. The message gives the cause and the way out."""
