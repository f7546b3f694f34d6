"""Errors whose message is written for the user and shown without a traceback."""


class AratliveError(Exception):
    """Something failed for a reason that the message names."""


class InputError(AratliveError):
    """A file, option or message is wrong, so trying again unchanged cannot help."""


class SetupError(AratliveError):
    """A model or back end cannot be had on this machine."""
