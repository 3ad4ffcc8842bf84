"""What the product tells a user instead of a traceback."""


class UserError(Exception):
    """A refusal, in one sentence that names the cause and the next step."""


def explain(error: Exception) -> str:
    """One sentence for the user about any failure."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    cause = str(error).strip().partition("\n")[0]
    return f"The work stopped unexpectedly ({type(error).__name__}: {cause})."
