"""Downloads, into the cache that huggingface_hub keeps."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BINARY
from huggingface import pretrained
from huggingface.random_models import save_model
from huggingface.test_peft import save_adapter
from huggingface_hub import (
    _CACHED_NO_EXIST,
    hf_hub_download,
    scan_cache_dir,
    try_to_load_from_cache,
)
from servers import serving

SMALL = "EleutherAI/pythia-14m"
WEIGHTS = bytes(range(256)) * 1000


def download(trainhost, name="me/model", *flags, code=0, **variables):
    trainhost.env.pop("HF_HUB_CACHE", None)
    trainhost.env |= {"HF_HOME": str(trainhost.path / "home")} | variables
    return trainhost("download", name, *flags, code=code)


def contents(result):
    return {path.name: path.read_bytes() for path in Path(result.stdout.strip()).iterdir()}


def cached(trainhost, file):
    """What huggingface_hub finds in the cache."""
    return try_to_load_from_cache("me/model", file, cache_dir=trainhost.path / "home/hub")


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


class Hub:
    """A private, sharded model, and mishaps that the real Hub cannot be asked for."""

    def __init__(self):
        index = json.dumps({"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}})
        self.small = {"config.json": b"{}", "vocab.txt": b"a\n", "added_tokens.json": b""}
        self.small["model.safetensors.index.json"] = index.encode()
        self.files = self.small | {"one.safetensors": WEIGHTS, "two.safetensors": WEIGHTS[1:]}
        self.commit = "a" * 40
        self.mishap = lambda request: None
        self.damage = bytes

    def __call__(self, request):
        if answer := self.mishap(request):
            return answer
        if request.headers["Authorization"] != "Bearer secret":
            return 401, {}, b""
        return self.file(request)

    def file(self, request):
        headers = {"X-Repo-Commit": self.commit}
        content = self.files.get(request.path.rpartition("/")[2])
        if content is None:
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        first = int(request.headers.get("Range", "bytes=0-")[6:-1])
        headers["ETag"] = f'"{hashlib.sha256(content).hexdigest()}"'
        headers["Content-Length"] = len(content) - first
        return 206 if first else 200, headers, self.damage(content[first:])


@pytest.fixture
def hub(trainhost):
    hub = Hub()
    with serving(hub) as server:
        hub.url, hub.requests = server.url, server.requests
        trainhost.env |= {"HF_ENDPOINT": hub.url, "HF_TOKEN": "secret", "no_proxy": "*"}
        yield hub


def test_shards_arrive_whole_over_a_connection_that_breaks(trainhost, hub):
    hub.damage = lambda content: content[:30_000]
    assert contents(download(trainhost)) == hub.files
    assert not any(
        b"secret" in path.read_bytes() for path in trainhost.path.rglob("*") if path.is_file()
    )


def test_an_adapter_is_whole_without_a_config_and_brings_its_base(trainhost, hub):
    base = save_model(trainhost, "llama", "Qwen2", {})
    folder, _ = save_adapter(trainhost, pretrained.load("clm", base))
    hub.files = {path.name: path.read_bytes() for path in folder.glob("adapter_*")}
    assert contents(download(trainhost)) == hub.files
    assert contents(download(trainhost, HF_HUB_OFFLINE="1")) == hub.files
    run = trainhost.train(pretrained.experiment(trainhost, "hf:me/model", "clm"))
    assert "trainable" in run.stderr and "left new" not in run.stderr


def test_weights_come_later_from_the_same_commit_and_only_then_move_the_branch(trainhost, hub):
    download(trainhost)
    hub.commit = "b" * 40
    small = download(trainhost, "me/model", "--no-weights")
    assert contents(small) == hub.small
    assert "a" * 40 in cached(trainhost, "one.safetensors")

    hub.requests.clear()
    whole = download(trainhost, "me/model", "--commit", hub.commit)
    assert whole.stdout == small.stdout and contents(whole) == hub.files
    assert all(f"/resolve/{hub.commit}/" in request.path for request in hub.requests)
    assert hub.commit in cached(trainhost, "one.safetensors")


def test_a_busy_hub_is_asked_again_after_the_time_that_it_names(trainhost, hub):
    refusals = {
        ("HEAD", "config.json"): (429, {"RateLimit": '"resolvers";r=0;t=1'}, b""),
        ("HEAD", "one.safetensors"): (503, {}, b""),
        ("GET", "two.safetensors"): (429, {"Retry-After": 1}, b"busy"),
    }
    hub.mishap = lambda request: refusals.pop((request.method, Path(request.path).name), None)
    result = download(trainhost)
    assert contents(result) == hub.files
    waits = [line for line in result.stderr.splitlines() if "again" in line]
    assert waits == [
        f"HTTP status {status}; trying again in {seconds} s"
        for status, seconds in [(429, 2), (503, 1), (429, 2)]
    ]


def test_redirects_are_followed_and_the_token_stays_with_the_hub(trainhost, hub):
    def redirect(request):
        if "/moved/" not in request.path:
            return 308, {"Location": f"{hub.url}/moved{request.path}"}, b""
        if not request.path.endswith("one.safetensors"):
            return None
        _, headers, _ = hub.file(request)
        linked = {"X-Linked-Etag": headers["ETag"], "X-Linked-Size": len(WEIGHTS)}
        return 302, linked | {"X-Repo-Commit": hub.commit, "Location": cdn.url + request.path}, b""

    hub.mishap = redirect
    with serving(hub.file) as cdn:
        assert contents(download(trainhost)) == hub.files
    assert [(each.method, each.headers["Authorization"]) for each in cdn.requests] == [
        ("GET", None)
    ]


def test_the_cached_copy_stands_in_only_if_it_is_whole(trainhost, hub):
    whole = download(trainhost)
    for status in (401, 403, 404, 429, 503):
        hub.mishap = lambda _, status=status: (status, {}, b"")
        result = download(trainhost)
        assert result.stdout == whole.stdout and "taken from the cache" in result.stderr
        assert "again" not in result.stderr
    hub.mishap = lambda _: (404, {"X-Error-Code": "RevisionNotFound"}, b"")
    assert "has no revision 'main'" in download(trainhost, code=2).stderr

    hub.mishap = lambda _: (401, {}, b"")
    Path(cached(trainhost, "two.safetensors")).unlink()
    assert download(trainhost, "me/model", "--no-weights").stdout == whole.stdout
    assert "set HF_TOKEN" in download(trainhost, code=2).stderr


def test_only_the_hubs_own_word_marks_a_file_as_absent(trainhost, hub):
    hub.mishap = lambda request: (404, {}, b"") if "vocab.txt" in request.path else None
    download(trainhost)
    assert cached(trainhost, "tokenizer.json") is _CACHED_NO_EXIST
    assert cached(trainhost, "vocab.txt") is None
    hub.mishap = lambda _: None
    assert contents(download(trainhost)) == hub.files


def test_a_read_only_cache_is_read_and_a_failed_write_fails(trainhost, hub):
    def run(*before, **options):
        command = [*before, BINARY, "download", "me/model"]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.run(command, env=trainhost.env, text=True, check=False, **options)

    whole = download(trainhost)
    with open("/dev/full", "w") as full:
        assert "No space left" in run(stdout=full).stderr

    shutil.rmtree(trainhost.path / "home/hub/models--me--model/.no_exist")
    subprocess.check_call(["chmod", "-R", "a-w", trainhost.path / "home"])
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    same = run(*as_user)
    hub.commit = "b" * 40
    newer = run(*as_user)
    subprocess.check_call(["chmod", "-R", "u+w", trainhost.path / "home"])
    assert (same.stdout, same.stderr) == (whole.stdout, "")
    assert newer.stdout == whole.stdout and "is read-only" in newer.stderr


def test_the_variables_are_those_of_huggingface_hub(trainhost, hub):
    trainhost.write("stored/token", " secret\r\n")
    trainhost.env |= {"HOME": str(trainhost.path), "HF_TOKEN": ""}
    download(trainhost, code=2)
    download(trainhost, "me/a", HUGGING_FACE_HUB_TOKEN="secret\n")
    download(trainhost, "me/b", HUGGING_FACE_HUB_TOKEN="", HF_TOKEN_PATH="~/stored/token")
    result = download(
        trainhost,
        HUGGINGFACE_HUB_CACHE="${HOME}/old",
        HF_HUB_DISABLE_SYMLINKS="1",
        HF_HUB_DISABLE_PROGRESS_BARS="1",
    )
    assert result.stdout.startswith(f"{trainhost.path}/old/models--me--model/")
    assert contents(result) == hub.files and not result.stderr
    assert not Path(result.stdout.strip(), "config.json").is_symlink()
    download(trainhost, "me/c", code=2, HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
    assert hub.requests[-1].headers["Authorization"] is None


def test_failures_say_what_to_do(trainhost, hub):
    assert "ORG/NAME" in download(trainhost, "../model", code=2).stderr
    hub.damage = bytes.upper
    assert "arrived damaged" in download(trainhost, code=2).stderr
    hub.damage = lambda content: b""
    assert "broke off" in download(trainhost, code=2).stderr
    assert "set HF_TOKEN" in download(trainhost, code=2, HF_TOKEN="").stderr
    assert "offline mode" in download(trainhost, "me/other", code=2, HF_HUB_OFFLINE="1").stderr
