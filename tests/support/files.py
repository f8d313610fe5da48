"""Small bundles for tests."""

from pathlib import Path


def page(title, body, **fields):
    """An OKF document. Field values are written into the YAML as given."""
    extra = "".join(f"{key}: {value}\n" for key, value in fields.items())
    return f"---\ntype: runbook\ntitle: {title}\n{extra}---\n\n{body}\n"


def write_files(folder, files):
    """Write {relative path: text or bytes} under `folder`, and return the folder."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def found(knowledge, query):
    """The ids of the hits, best first."""
    return [hit.id for hit in knowledge.search(query)]
