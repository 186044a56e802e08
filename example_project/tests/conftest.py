from pathlib import Path

import pytest

from magallanes import connect, load_documents

CORPUS = Path(__file__).parent.parent / "corpus"


@pytest.fixture
def model(context_model, request):
    model = connect(context_model)
    if model.chooses_tools and request.node.get_closest_marker("small_model"):
        pytest.skip(f"its figures were measured on SmolLM2, not on {context_model}")
    with model.client:
        yield model


@pytest.fixture
def alondra():
    """The three documents that answer the task."""
    return load_documents(CORPUS / "alondra.jsonl")


@pytest.fixture
def other_ships():
    """Look-alikes: the same three kinds of document, about sixteen other ships."""
    return load_documents(CORPUS / "other_ships.jsonl")


@pytest.fixture
def documents(alondra, other_ships):
    """A small library: the Alondra and two other ships."""
    return alondra + other_ships[:6]
