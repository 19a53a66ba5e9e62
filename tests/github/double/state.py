"""What the double of GitHub holds. Its git repositories are real."""

import functools
import hashlib
import itertools
import subprocess
import time

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.repository import Repository

APP_ID = 4242
INSTALLATION = 77
PERSONAL_TOKEN = "github_pat_of.the-owner_1"
SECRET = "It's a Secret to Everybody"
BOT = {"login": "gpufleet[bot]", "id": 1, "type": "Bot"}
USERS = {
    name: {"login": name, "id": number, "type": "User"}
    for number, name in enumerate(["owner", "writer", "reader", "stranger"], 2)
}
USERS |= {name: {"login": name, "id": 9, "type": "Bot"} for name in ("dependabot[bot]", "github-merge-queue[bot]")}
ACCESS = {"owner": "admin", "writer": "write", "reader": "read"}

new_id = functools.partial(next, itertools.count(2**40))


@functools.cache
def app_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def app_key_pem():
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    return app_key().private_bytes(*form).decode()


class HostedRepository(Repository):
    def __init__(self, folder, name, is_public=False):
        super().__init__(folder / f"{name}.git")
        self.git("config", "uploadpack.allowAnySHA1InWant", "true")
        self.id, self.name, self.is_public = new_id(), name, is_public
        self.pulls, self.checks, self.statuses, self.comments, self.reactions, self.hooks = {}, [], [], [], [], []
        self.large_files = {}

    def upload(self, content, stored=None):
        """Puts it in Git LFS, and returns its pointer."""
        oid = hashlib.sha256(content).hexdigest()
        self.large_files[oid] = stored or content
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"

    def describe(self):
        return {"id": self.id, "full_name": self.name, "default_branch": "main", "permissions": {"push": True}}

    def tip(self, ref):
        try:
            return self.git("rev-parse", "--verify", "--quiet", ref)
        except subprocess.CalledProcessError:
            return None

    def add_comment(self, pull, body, user):
        through_app = {"id": APP_ID} if user is BOT else None
        self.comments.append(
            {"id": new_id(), "pull": pull, "body": body, "user": user, "performed_via_github_app": through_app}
        )
        return self.comments[-1]


class State:
    def __init__(self, folder):
        self.folder = folder
        self.repositories = {}
        self.deliveries = []
        # From when each is known. GitHub refuses a new token until it has reached all of its servers.
        self.tokens = {}
        self.token_lag = 0
        self.former_names = {}
        self.webhook_url = ""
        self.permissions = {"checks": "write", "pull_requests": "write"}
        self.permissions |= dict.fromkeys(["contents", "issues", "merge_queues", "metadata"], "read")
        self.events = ["push", "pull_request", "issue_comment", "merge_group"]

    def host(self, name, **more):
        self.repositories[name] = HostedRepository(self.folder, name, **more)
        return self.repositories[name]

    def rename(self, old, new):
        repository = self.repositories[new] = self.former_names[old] = self.repositories.pop(old)
        repository.name = new

    def knows(self, token):
        return token in self.tokens and self.tokens[token] <= time.monotonic()
