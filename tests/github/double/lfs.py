"""Git LFS: the batch API beside a repository, and the store, at another origin, that it sends clients to."""

import json
import re
import secrets

MEDIA_TYPE = "application/vnd.git-lfs+json"


class Store:
    def __init__(self, faults):
        self.faults = faults
        self.url = ""
        self.grants = {}
        self.downloads = []
        # Set to GitHub's URL, where clients are then sent first, as an Enterprise Server may do.
        self.detour = None

    def grant(self, content):
        path, key = f"/objects/{secrets.token_hex(8)}", f"RemoteAuth {secrets.token_hex(8)}"
        self.grants[path] = None if self.detour else key, content
        if self.detour:
            return {"href": f"{self.detour}/storage{path}"}
        return {"href": self.url + path, "header": {"Authorization": key}, "expires_in": 3600}

    def answer(self, method, target, headers, _content):
        assert method == "GET"
        assert not any(each.startswith("Basic") for each in headers.get_all("Authorization", [])), "a credential came"
        key, content = self.grants[target]
        if headers.get("Authorization") != key:
            return 403, b"", {}
        self.downloads.append(content)
        if wanted := re.fullmatch(r"bytes=0-(\d+)", headers.get("Range", "")):
            return 206, content[: int(wanted[1]) + 1], {}
        return 200, content, {}


def answer_batch(repository, store, headers, content):
    assert headers["Accept"] == headers["Content-Type"] == MEDIA_TYPE
    request = json.loads(content)
    assert (request["operation"], request["transfers"]) == ("download", ["basic"])
    if len(request["objects"]) > 100:
        return 413, {"message": "More than 100 objects specified."}, {}

    def describe(wanted):
        if wanted["oid"] not in repository.large_files:
            return wanted | {"error": {"code": 404, "message": "Object does not exist on the server"}}
        return wanted | {"actions": {"download": store.grant(repository.large_files[wanted["oid"]])}}

    return 200, {"objects": [describe(each) for each in request["objects"]]}, {"Content-Type": MEDIA_TYPE}
