"""The errors and warnings that mixdc raises."""


class InputError(ValueError):
    """An argument, a table or a file is invalid. The message names the cause and the remedy."""


class DataWarning(UserWarning):
    """The result is valid, but the table or the query may not be what was intended."""


class ConvergenceWarning(UserWarning):
    """The Monte Carlo error of the fit is too large, or the chains have not reached equilibrium."""
