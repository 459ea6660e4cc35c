from tests.corpora.conftest import server, upstream

__all__ = ["server", "upstream"]
