"""Usage: image VERSION LAYER.tar.gz... OUT.tar. Writes an OCI image, which Docker loads too."""

import gzip
import hashlib
import json
import sys
from pathlib import Path

from deploy.packaging.archive import Entry, write_tar
from deploy.packaging.base_layer import CACHE, HOME, USER_ID

_MEDIA_TYPE = "application/vnd.oci.image."

# deploy/Dockerfile says the same.
_PROCESS = {
    "User": f"{USER_ID}:{USER_ID}",
    "Env": ["PATH=/bin", f"HOME={HOME}", f"KILN_CACHE_DIR={CACHE}"],
    "WorkingDir": HOME,
    "ExposedPorts": {"7420/tcp": {}, "7421/tcp": {}},
    "Entrypoint": ["/bin/kiln"],
}


def _json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True).encode()


def _digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def _blob_path(data: bytes) -> str:
    return "blobs/" + _digest(data).replace(":", "/")


def _descriptor(kind: str, data: bytes) -> dict[str, object]:
    return {"mediaType": _MEDIA_TYPE + kind, "digest": _digest(data), "size": len(data)}


def image_files(version: str, layers: list[bytes]) -> dict[str, Entry]:
    labels = {"org.opencontainers.image.title": "kiln", "org.opencontainers.image.version": version}
    contents = [_digest(gzip.decompress(layer)) for layer in layers]
    config = _json(
        {
            "architecture": "amd64",
            "os": "linux",
            "config": {**_PROCESS, "Labels": labels},
            "rootfs": {"type": "layers", "diff_ids": contents},
        }
    )
    manifest = _json(
        {
            "schemaVersion": 2,
            "mediaType": _MEDIA_TYPE + "manifest.v1+json",
            "config": _descriptor("config.v1+json", config),
            "layers": [_descriptor("layer.v1.tar+gzip", layer) for layer in layers],
        }
    )
    names = {"org.opencontainers.image.ref.name": version}
    image = {**_descriptor("manifest.v1+json", manifest), "annotations": names}
    for_docker = {
        "Config": _blob_path(config),
        "RepoTags": [f"kiln:{version}"],
        "Layers": [_blob_path(layer) for layer in layers],
    }
    return {
        "oci-layout": _json({"imageLayoutVersion": "1.0.0"}),
        "index.json": _json({"schemaVersion": 2, "manifests": [image]}),
        "manifest.json": _json([for_docker]),
        **{_blob_path(blob): blob for blob in [config, manifest, *layers]},
    }


if __name__ == "__main__":
    version, *layers, out = sys.argv[1:]
    write_tar(image_files(version, [Path(layer).read_bytes() for layer in layers]), Path(out))
