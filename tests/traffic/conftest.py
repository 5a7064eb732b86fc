import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes lines, text or bytes to a file, and gives its path."""

    def save(content, name="trace.csv"):
        content = content if isinstance(content, str | bytes) else "\n".join(content) + "\n"
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
