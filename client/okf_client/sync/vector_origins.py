"""Where each source's vectors are saved, and which syncer may have them already."""

import hashlib

from okf_client.config.snapshot import SnapshotConfig
from okf_client.search.dense.embedder import VectorOrigin
from okf_client.sync.disk_copy import DiskCopy, cache_directory
from okf_client.sync.sources import Source
from okf_client.sync.syncer_api import Endpoint


def vector_origin(source: Source, config: SnapshotConfig) -> VectorOrigin:
    saves = config.saves_to_disk
    if source.replaceable and config.url:
        # An endpoint of its own, so that no snapshot waits for a connection.
        endpoint = Endpoint(config, config.url, source.bundle)
        # Named after the copy of the documents, so that a refusal erases both.
        stem = DiskCopy(config, endpoint).store.path.with_suffix("") if saves else None
        return VectorOrigin(stem, endpoint.vectors)
    if not (saves and source.folders):
        return VectorOrigin()
    directory = cache_directory(config)
    folders = ascii([str(folder) for folder in source.folders]).encode()
    return VectorOrigin(directory / f"folder-{hashlib.sha256(folders).hexdigest()[:32]}")
