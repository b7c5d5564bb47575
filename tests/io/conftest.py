import pytest

from interplay import read_table
from interplay._io import sources


@pytest.fixture(params=["held", "streamed"])
def saved(request, tmp_path, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(sources, "MOST_TEXT_BYTES_HELD", 0)

    def saved(text, written_in="utf-8", **options):
        (path := tmp_path / "t.csv").write_bytes(text.encode(written_in))
        return read_table(path, **options)

    return saved
