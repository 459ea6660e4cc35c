"""Moved to fairpipe.downloads."""

from fairpipe.downloads import sha256_of

__all__ = ["sha256_of"]
