"""The errors that calls into the library raise. Pickles name this module."""


class DeviceError(RuntimeError):
    """A named device is missing, or failed."""


class RangeError(ValueError):
    """A distance is beyond the float type's range. The caller adds how to choose another type."""
