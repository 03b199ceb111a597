"""Downloads, into the cache that huggingface_hub keeps."""

import hashlib
import http.server
import json
import threading
from pathlib import Path

import pytest
from huggingface import pretrained
from huggingface_hub import hf_hub_download, scan_cache_dir

SMALL = "EleutherAI/pythia-14m"
WEIGHTS = bytes(range(256)) * 1000


def download(trainhost, name, code=0, **variables):
    trainhost.env |= {"HF_HOME": str(trainhost.path / "home")} | variables
    trainhost.env.pop("HF_HUB_CACHE", None)
    return trainhost("download", name, code=code)


def test_both_clients_read_each_other_s_cache(trainhost):
    pretrained.from_hub(trainhost, SMALL)
    cache = trainhost.path / "home/hub"
    theirs = Path(hf_hub_download(SMALL, "tokenizer.json", cache_dir=cache))
    result = download(trainhost, SMALL)
    assert Path(result.stdout.strip()) == theirs.parent
    assert (
        "downloading model.safetensors" in result.stderr and "tokenizer.json" not in result.stderr
    )
    weights = Path(
        hf_hub_download(SMALL, "model.safetensors", cache_dir=cache, local_files_only=True)
    )
    assert not scan_cache_dir(cache).warnings

    blob, content = weights.resolve(), weights.read_bytes()
    blob.unlink()
    blob.with_suffix(".incomplete").write_bytes(content[:20_000_000])
    assert "downloading model.safetensors: 20" in download(trainhost, SMALL).stderr
    assert weights.read_bytes() == content
    assert download(trainhost, SMALL, HF_HUB_OFFLINE="1").stdout == result.stdout


class Hub(http.server.BaseHTTPRequestHandler):
    """A private, sharded model behind a bad connection, which the real Hub cannot be asked for."""

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.answer()[: self.server.bytes_at_once])

    def answer(self):
        content = self.server.files.get(self.path.rpartition("/")[2])
        first = int(self.headers.get("Range", "bytes=0-")[6:-1])
        is_allowed = self.headers["Authorization"] == "Bearer secret"
        self.send_response(401 if not is_allowed else 404 if not content else 206 if first else 200)
        content = content if content and is_allowed else b""
        self.send_header("X-Repo-Commit", "c0ffee")
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", len(content) - first)
        self.end_headers()
        return self.server.damage(content[first:])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(trainhost):
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        index = json.dumps({"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}})
        server.files = {"config.json": b"{}", "model.safetensors.index.json": index.encode()}
        server.files |= {"one.safetensors": WEIGHTS, "two.safetensors": WEIGHTS[1:]}
        server.bytes_at_once, server.damage = 30_000, bytes
        trainhost.env |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_TOKEN": "secret",
        }
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_shards_arrive_whole_over_a_connection_that_breaks(trainhost, hub):
    snapshot = Path(download(trainhost, "me/model").stdout.strip())
    assert {path.name: path.read_bytes() for path in snapshot.iterdir()} == hub.files
    assert not any(
        b"secret" in path.read_bytes() for path in trainhost.path.rglob("*") if path.is_file()
    )

    hub.shutdown()
    hub.server_close()
    result = download(trainhost, "me/model")
    assert Path(result.stdout.strip()) == snapshot and "taken from the cache" in result.stderr


def test_failures_say_what_to_do(trainhost, hub):
    assert "ORG/NAME" in download(trainhost, "../model", code=2).stderr
    hub.damage = bytes.upper
    assert "arrived damaged" in download(trainhost, "me/model", code=2).stderr
    hub.bytes_at_once = 0
    assert "broke off" in download(trainhost, "me/model", code=2).stderr
    assert "set HF_TOKEN" in download(trainhost, "me/model", code=2, HF_TOKEN="").stderr
    assert "offline mode" in download(trainhost, "me/other", code=2, HF_HUB_OFFLINE="1").stderr
