"""The roots of every error that a user can put right, and of every warning."""


class RadiomapError(ValueError):
    """Bad input or an impossible request. The message names the cause and, where there is one, the fix."""


class RadiomapWarning(UserWarning):
    """There is a result, but it lacks something."""
