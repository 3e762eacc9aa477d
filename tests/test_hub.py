"""Against a small hub of the test's own, on this machine."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from hier_sgg import hub
from hier_sgg.errors import InputError

OLD, NEW = "a" * 40, "b" * 40


class Hub(BaseHTTPRequestHandler):
    """It has one model, lab/net. A file's content is its commit and its name."""

    def do_HEAD(self):
        self.server.requests.append((self.command, self.path))
        name, _, rest = self.path[1:].partition("/resolve/")
        revision, _, file_name = rest.partition("/")
        commit = self.server.main if revision == "main" else revision
        body = f"{commit} {file_name}".encode()
        status, code = 200, ""
        if name == "lab/broken":
            status = 400
        elif name != "lab/net":
            status, code = 401, "RepoNotFound"
        elif file_name == "absent.json":
            status, code = 404, "EntryNotFound"
        self.send_response(status)
        headers = {"X-Repo-Commit": commit, "ETag": body.hex(), "Content-Length": len(body)}
        for key, value in (headers | {"X-Error-Code": code}).items():
            self.send_header(key, value)
        self.end_headers()
        return body

    def do_GET(self):
        time.sleep(0.05)
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.requests, server.main = [], NEW
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(constants, "ENDPOINT", address)
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield server
    server.shutdown()
    server.server_close()


def test_a_pinned_model_ignores_what_changed_upstream(server, monkeypatch):
    monkeypatch.setitem(hub.REVISIONS, "lab/net", OLD)
    folder = hub.model_folder("lab/net", "a.json", "sub/b.json")
    assert (folder / "sub/b.json").read_text() == f"{OLD} sub/b.json"


def test_optional_files_come_if_they_exist_and_are_asked_for_once(server):
    folder = hub.model_folder("lab/net", "a.json", optional=["absent.json", "b.json"])
    assert sorted(path.name for path in folder.iterdir()) == ["a.json", "b.json"]
    server.requests.clear()
    assert hub.model_folder("lab/net", "a.json", optional=["absent.json", "b.json"]) == folder
    assert server.requests == []


def test_cached_files_need_no_network_and_later_ones_come_from_their_commit(server):
    folder = hub.model_folder("lab/net", "a.json", "b.json")
    server.requests.clear()
    assert hub.model_folder("lab/net", "a.json", "b.json") == folder
    assert server.requests == []
    server.main = "c" * 40
    assert hub.model_folder("lab/net", "a.json", "c.json") == folder
    assert (folder / "c.json").read_text() == f"{NEW} c.json"


def test_callers_at_the_same_time_share_one_download(server):
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: hub.model_folder("lab/net", "a.json"), range(4)))
    assert [(folder / "a.json").read_text() for folder in folders] == [f"{NEW} a.json"]
    assert sum(method == "GET" and "a.json" in path for method, path in server.requests) == 1


@pytest.mark.parametrize(
    ("name", "file_name", "message"),
    [
        ("facebook/detr-resnet50", "a.json", "spelling.*Did you mean 'facebook/detr-resnet-50'"),
        ("not a/valid/name", "a.json", "spelling"),
        ("lab/net", "absent.json", "lab/net on the Hugging Face hub has no absent.json"),
        ("lab/broken", "a.json", "download of a.json of lab/broken .* failed"),
        ("./nets/mine", "a.json", "no model folder ./nets/mine"),
    ],
)
def test_a_wrong_name_is_not_called_offline(server, name, file_name, message):
    with pytest.raises(InputError, match=message) as caught:
        hub.model_folder(name, file_name)
    assert "offline" not in str(caught.value)


def test_offline_is_called_offline(server, monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"cannot be reached.*offline"):
        hub.model_folder("lab/net", "a.json")
    assert "Downloading" not in caplog.text


def test_a_folder_must_have_the_files(tmp_path):
    (tmp_path / "a.json").touch()
    assert hub.model_folder(tmp_path, "a.json") == tmp_path
    with pytest.raises(InputError, match=r"has no b\.json"):
        hub.model_folder(tmp_path, "a.json", "b.json")
