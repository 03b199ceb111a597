"""tools/get-data, copied into a scratch repository, against a mirror on the loopback interface."""

import gzip
import os
import shutil
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from harness import ROOT, corpus

NAMES = ["tinyshakespeare", "multi30k", "multi30k-tok", "wnut17", "banking77", "instructions"]
NAMES += ["svamp", "mbxp"]
SHAKESPEARE = "karpathy/char-rnn/6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e/data/tinyshakespeare"
MULTI30K = "multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"


class Repository:
    def __init__(self, path):
        self.path, self.data, self.mirror = path, path / "a clone/data", path / "mirror"
        self.requests = requests = []
        self.tools = path / "a clone/tools"
        self.tools.mkdir(parents=True)
        for name in ("get-data", "corpora.txt"):
            shutil.copy(ROOT / "tools" / name, self.tools)

        class Handler(SimpleHTTPRequestHandler):
            def log_request(self, *_):
                requests.append(self.path)

        self.server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=self.mirror))

    def serve(self, name, content):
        (self.mirror / name).parent.mkdir(parents=True, exist_ok=True)
        (self.mirror / name).write_bytes(content)

    def get(self, *names, code=0, **variables):
        mirror = f"http://127.0.0.1:{self.server.server_port}"
        env = {"PATH": os.environ["PATH"], "TRAINHOST_DATA_MIRROR": mirror} | variables
        result = subprocess.run(
            [self.tools / "get-data", *names], env=env, capture_output=True, text=True, timeout=60
        )
        assert result.returncode == code, result.stderr
        return result


@pytest.fixture
def repository(tmp_path):
    made = Repository(tmp_path)
    threading.Thread(target=made.server.serve_forever, args=[0.01], daemon=True).start()
    yield made
    made.server.shutdown()
    made.server.server_close()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "SOURCE.md"}


def test_it_lists_every_corpus_with_credit_and_licence(repository):
    entries = repository.get().stdout.split("\n\n")[1:]
    assert [entry.split()[0] for entry in entries] == NAMES
    assert all("Credit:" in entry and "Licence:" in entry for entry in entries)


def test_an_unknown_name_is_refused_before_any_work(repository):
    assert "'wnut18'; choose from: tiny" in repository.get("mbxp", "wnut18", code=2).stderr
    assert not repository.data.exists()


@pytest.mark.parametrize("name", NAMES)
def test_it_copies_from_trainhost_data(repository, name):
    repository.get(name, TRAINHOST_DATA=corpus(name).parent)
    assert contents(repository.data / name) == contents(corpus(name))
    assert not repository.requests


def test_it_downloads_unpacks_and_then_fetches_only_what_is_missing(repository):
    for name, content in contents(corpus("multi30k")).items():
        repository.serve(f"{MULTI30K}/{name}.gz", gzip.compress(content, 1))
    repository.get("multi30k")
    (repository.data / "multi30k/val.de").unlink()
    repository.requests.clear()
    repository.get("multi30k")
    assert repository.requests == [f"/{MULTI30K}/val.de.gz"]
    assert contents(repository.data / "multi30k") == contents(corpus("multi30k"))


def test_a_failed_or_wrong_download_leaves_no_file(repository):
    assert "cannot download" in repository.get("tinyshakespeare", code=1).stderr
    repository.serve(f"{SHAKESPEARE}/input.txt", b"First Citizen:\n")
    assert "wrong SHA-256" in repository.get("tinyshakespeare", code=1).stderr
    repository.serve(f"{MULTI30K}/test_2016_flickr.de.gz", gzip.compress(b"Ein Mann\n")[:-4])
    assert "not a whole gzip file" in repository.get("multi30k", code=1).stderr
    assert not [path for path in repository.data.rglob("*") if path.is_file()]


def test_a_wrong_local_copy_is_refused(repository):
    repository.serve("tinyshakespeare/input.txt", b"First Citizen:\n")
    result = repository.get("tinyshakespeare", code=1, TRAINHOST_DATA=repository.mirror)
    assert "mirror/tinyshakespeare/input.txt has the wrong SHA-256" in result.stderr


def test_an_edited_file_is_kept(repository):
    edited = repository.data / "tinyshakespeare/input.txt"
    edited.parent.mkdir(parents=True)
    edited.write_text("my notes")
    assert "move it away" in repository.get("tinyshakespeare", code=1).stderr
    assert edited.read_text() == "my notes"
