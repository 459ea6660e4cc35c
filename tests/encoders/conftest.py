import pytest

from tests.corpora.conftest import server, upstream
from tests.corpora.upstream import write_tiny_bert

__all__ = ["server", "upstream"]


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return write_tiny_bert(tmp_path_factory.mktemp("tiny-bert"))
