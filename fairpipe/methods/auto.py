"""`auto`: fairpipe's own method, and the default of `fairpipe fit`."""

from fairpipe.methods.logit_adjust import LogitAdjust


class Auto(LogitAdjust):
    name = "auto"
