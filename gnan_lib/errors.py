"""Failures that a reader can mend. The command line prints them without a traceback."""


class StudyError(RuntimeError):
    """A record, a run or a notebook is at fault; the message says which."""


class DataError(StudyError):
    """A data set is missing or is not the published one."""
