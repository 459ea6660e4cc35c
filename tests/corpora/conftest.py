import pytest

from fairpipe.downloads import transfer
from tests.corpora.server import LoopbackServer
from tests.corpora.upstream import Upstream


@pytest.fixture
def server(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(transfer.RETRY, "backoff_factor", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with LoopbackServer(tmp_path_factory.mktemp("served")) as running:
        yield running


@pytest.fixture
def upstream(server):
    return Upstream(server)
