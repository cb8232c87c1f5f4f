import pytest

from tests.generate_docs import PAGES, ROOT


@pytest.mark.parametrize("path", PAGES)
def test_a_generated_page_is_up_to_date(path):
    is_current = (ROOT / path).read_text(encoding="utf-8") == PAGES[path]()
    assert is_current, f"{path} is stale; run make docs"
