from tests.corpora.conftest import server, upstream
from tests.encoders.conftest import bert

__all__ = ["bert", "server", "upstream"]
