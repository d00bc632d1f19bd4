class InputError(Exception):
    """Something that the user can put right. The message says what, and every interface shows it as it is."""


def quoted(value: object, limit: int = 60) -> str:
    """A user's value as it appears in a message: short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "…")
