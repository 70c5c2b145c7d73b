import gc
import ssl
import tracemalloc

import pytest
from hypothesis import settings

from tests.effort import QUICK, THOROUGH
from tests.server import Server
from tests.support import HARD_TEXTS, LIBRARIES

settings.register_profile("thorough", THOROUGH)
settings.register_profile("quick", QUICK)
settings.load_profile("quick")


def pytest_collection_finish():
    # Many tests collect garbage. Each would otherwise walk through the SDKs' classes and every test's parameters.
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def no_certificates():
    """No test speaks TLS, and each HTTP client would spend 50 ms on loading the authorities' certificates."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ssl.SSLContext, "load_verify_locations", lambda *args, **kwargs: None)
        yield


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture(params=LIBRARIES, ids=lambda library: library.__name__)
def library(request):
    return request.param


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture(scope="session")
def tokenizer():
    """A real byte-level BPE, with so few merges that its tokens end inside characters."""
    pytest.importorskip("tokenizers", reason="it would bring httpx2 into the version matrix")
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    trained, alphabet = Tokenizer(models.BPE()), pre_tokenizers.ByteLevel.alphabet()
    trained.pre_tokenizer, trained.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trained.train_from_iterator(
        HARD_TEXTS, trainers.BpeTrainer(vocab_size=275, initial_alphabet=alphabet, show_progress=False)
    )
    return trained


@pytest.fixture
def peak_memory():
    def measure(run):
        tracemalloc.start()
        try:
            run()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    return measure
