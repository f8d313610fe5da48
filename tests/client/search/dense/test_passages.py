from hypothesis import given
from hypothesis import strategies as st

from okf_client.search.dense.model_text import clipped, pieces
from okf_client.search.index.index import Index
from okf_schemas.okf.document import DocumentFile, parse_document
from tests.support.files import page


def passages(text, max_bytes):
    document = parse_document(DocumentFile.of("page.md", text))
    (held,) = Index({"project": [document]}).pages
    return [piece.text for piece in pieces(document, held.passages, max_bytes)]


def test_each_piece_is_headed_by_its_title_and_path_and_has_no_markup():
    body = "# Deploys\n\n## Undo\n\nSee **the** [runbook](undo.md)\\.\n"
    text = page("Deploys", body, description="How we ship", query_examples="[ship it]")
    assert passages(text, 800) == [
        "Deploys\nHow we ship",
        "ship it",
        "Deploys > Undo\nSee the runbook.",
    ]


def test_a_document_without_a_body_is_its_title():
    assert passages(page("Deploys", ""), 800) == ["Deploys"]


def test_clipping_keeps_whole_characters_and_drops_what_json_cannot_hold():
    assert clipped("롤백\ud800하기", 10) == "롤백하"


@given(
    st.lists(st.sampled_from(["word", "롤백", "合同", "🚀", " ", "\n", "\n\n", ". "]), max_size=300)
)
def test_pieces_fit_and_together_hold_the_whole_body(parts):
    body = "".join(f"{part}{n}" if part.strip() else part for n, part in enumerate(parts))
    texts = passages(page("긴 제목 " * 20, body), 4000)
    assert all(0 < len(text.encode()) <= 4000 for text in texts)
    held = "".join(text.partition("\n")[2] for text in texts)
    assert "".join(held.split()) == "".join(body.split())
