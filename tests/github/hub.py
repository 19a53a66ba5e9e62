"""A real coordinator that is connected to the double, and the things that people do on GitHub."""

import hashlib
import hmac
import http.client
import json
import time
import urllib.parse
import uuid

import psycopg2

from tests.github.double.server import Double
from tests.github.double.state import APP_ID, INSTALLATION, PERSONAL_TOKEN, SECRET, USERS, app_key_pem, new_id
from tests.github.published import example
from tests.support.configs import CPU_ONLY, DOUBLE, op
from tests.support.programs import Cluster, wait_for, write_files

PUBLIC_URL = "https://fleet.example.com"
AS_APP = f'app_id = {APP_ID}\nprivate_key_file = "key.pem"\n'
AS_PERSON = 'token_file = "token"\n'
PROJECT = {"fleet.toml": CPU_ONLY + op("double"), "ops.py": DOUBLE}


def sign(body, secret=SECRET):
    return "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()


class Hub:
    def __init__(self, folder, repositories='[[repositories]]\nname = "acme/*"\n', credentials=AS_APP):
        self.github = Double(folder / "github")
        self.github.webhook_url = f"{PUBLIC_URL}/api/v1/github/webhook"
        settings = f'public_url = "{PUBLIC_URL}"\nurl = "{self.github.url}"\nwebhook_secret_file = "secret"\n'
        settings += "write_interval = 0.01\nretry_interval = 0.3\nrecovery_interval = 1\n" + credentials + repositories
        write_files(
            folder,
            {"github.toml": settings, "secret": SECRET + "\r\n", "key.pem": app_key_pem(), "token": PERSONAL_TOKEN},
        )
        self.cluster = Cluster(folder, "--github", folder / "github.toml")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cluster.__exit__()
        self.github.close()
        assert self.github.faults == []

    def project(self, name, files=PROJECT):
        return Project(self, name, files)

    def post(self, body, headers):
        connection = http.client.HTTPConnection(self.cluster.url.removeprefix("http://"))
        connection.request("POST", "/api/v1/github/webhook", body, headers)
        reply = connection.getresponse()
        answer = reply.status, json.loads(reply.read())
        connection.close()
        return answer

    def deliver(self, event, payload, guid=None, as_form=False, is_lost=False):
        """Returns the coordinator's outcome. A lost delivery only enters GitHub's log."""
        guid, text = guid or str(uuid.uuid4()), json.dumps(payload)
        body = (urllib.parse.urlencode({"payload": text}) if as_form else text).encode()
        headers = {"X-GitHub-Event": event, "X-GitHub-Delivery": guid, "X-Hub-Signature-256": sign(body)}
        headers["Content-Type"] = "application/x-www-form-urlencoded" if as_form else "application/json"
        status, reply = (0, {}) if is_lost else self.post(body, headers)
        assert status in (0, 202), reply
        entry = {"id": new_id(), "guid": guid, "event": event, "action": payload.get("action"), "status_code": status}
        entry |= {"delivered_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "request": {"payload": payload}}
        self.github.deliveries.append(entry)
        return reply.get("outcome")

    def query(self, statement, *parameters):
        connection = psycopg2.connect(
            host=self.cluster.folder / "coordinator/postgres/cluster", user="fleet", dbname="postgres"
        )
        with connection, connection.cursor() as cursor:
            cursor.execute(statement, parameters)
            rows = cursor.fetchall()
        connection.close()
        return rows

    def settle(self):
        """Waits until the coordinator has nothing left to do but wait for agents."""
        backlog = """SELECT (SELECT count(*) FROM github_deliveries WHERE outcome IS NULL)
            + (SELECT count(*) FROM github_outbox WHERE abandoned_at IS NULL)
            + (SELECT count(*) FROM github_jobs LEFT JOIN runs ON runs.id = run
               WHERE announced <> 'completed' AND (run IS NULL OR finished_at IS NOT NULL))"""
        wait_for(lambda: self.query(backlog) == [(0,)] or self.github.faults, "the coordinator to catch up", 90)
        assert self.github.faults == []


class Project:
    """A repository on the double. Payloads are GitHub's published examples, with our names put in."""

    def __init__(self, hub, name, files):
        self.hub = hub
        self.repository = hub.github.host(name)
        self.first = self.repository.commit(files)

    def send(self, event, changes, sender="writer", **how):
        payload = example(event) | changes | {"sender": USERS[sender], "installation": {"id": INSTALLATION}}
        payload["repository"] |= self.repository.describe()
        return self.hub.deliver(event, payload, **how)

    def commit_to(self, ref, files, start="main"):
        """Moves a ref, without telling anyone."""
        self.repository.git("checkout", "--quiet", "--detach", self.repository.tip(ref) or start)
        commit = self.repository.commit(files)
        self.repository.git("update-ref", ref, commit)
        return commit

    def push(self, files, branch="main", **how):
        commit = self.commit_to(f"refs/heads/{branch}", files)
        self.send("push", {"ref": f"refs/heads/{branch}", "after": commit, "deleted": False}, **how)
        return commit

    def change_pull(self, files, number=1, fork=False, branch="main", **fields):
        commit = self.commit_to(f"refs/pull/{number}/head", files)
        base = {"ref": "main", "sha": self.first, "repo": self.repository.describe()}
        pull = self.repository.pulls.setdefault(
            number, {"number": number, "state": "open", "draft": False, "base": base}
        )
        home = pull.get("head", {}).get("repo", {"id": 5, "fork": False} if fork else self.repository.describe())
        pull |= {"head": {"sha": commit, "ref": branch, "repo": home}, **fields}
        return commit

    def tell_of_pull(self, action="synchronize", number=1, commit=None, **how):
        pull = example("pull_request")["pull_request"] | self.repository.pulls[number]
        pull["head"] = pull["head"] | {"sha": commit or pull["head"]["sha"]}
        return self.send("pull_request", {"action": action, "number": number, "pull_request": pull}, **how)

    def propose(self, files, number=1, **fields):
        """Opens a pull request, or pushes to it."""
        action = "synchronize" if number in self.repository.pulls else "opened"
        commit = self.change_pull(files, number, **fields)
        self.tell_of_pull(action, number)
        return commit

    def say(self, text, login="writer", number=1, **fields):
        """Returns our reaction to the comment, if any."""
        comment = self.repository.add_comment(number, text, USERS[login]) | {"author_association": "OWNER", **fields}
        for _ in range(2):  # As two deliveries, which must count as one.
            self.send(
                "issue_comment",
                {"action": "created", "comment": comment, "issue": {"number": number, "pull_request": {}}},
                login,
            )
        self.hub.settle()
        return " ".join(content for target, content in self.repository.reactions if target == comment["id"])

    def press(self, check, button=None, login="writer"):
        assert button is None or button in [each["identifier"] for each in check["actions"]]
        pressed = {"external_id": check["external_id"], "head_sha": check["head_sha"], "pull_requests": []}
        action = (
            {"action": "requested_action", "requested_action": {"identifier": button}}
            if button
            else {"action": "rerequested"}
        )
        self.send("check_run", {"check_run": pressed, **action}, login)
        self.hub.settle()

    def rerun_suite(self, commit):
        """Both "Re-run all checks" and "Re-run failed checks" send this."""
        self.send("check_suite", {"action": "rerequested", "check_suite": {"head_sha": commit}})

    def queue(self, number, base="main"):
        """Puts a pull request in the merge queue, and returns the group."""
        git = self.repository.git
        git("checkout", "--quiet", "--detach", base)
        parent = git("rev-parse", "HEAD")
        git("merge", "--quiet", "--no-ff", "--no-edit", f"refs/pull/{number}/head")
        ref = f"refs/heads/gh-readonly-queue/main/pr-{number}-{parent}"
        git("update-ref", ref, "HEAD")
        return {
            "head_sha": git("rev-parse", "HEAD"),
            "head_ref": ref,
            "base_sha": parent,
            "base_ref": "refs/heads/main",
        }

    def checks(self, commit):
        return [check for check in self.repository.checks if check["head_sha"] == commit]

    def verdict(self, commit):
        """The commit's latest check, once that is complete."""
        self.hub.settle()
        assert self.checks(commit), "no check was made"
        wait_for(lambda: self.checks(commit)[-1]["conclusion"] or self.hub.github.faults, "a conclusion", 90)
        self.hub.settle()
        return self.checks(commit)[-1]

    def runs(self):
        """The oldest first."""
        rows = self.hub.query(
            "SELECT DISTINCT run FROM github_jobs WHERE repository = %s AND run > 0 ORDER BY run", self.repository.id
        )
        return [self.hub.cluster.get(f"/runs/{run}") for (run,) in rows]

    def comment(self):
        """Ours, of which there must be one."""
        (comment,) = [each for each in self.repository.comments if each["user"]["type"] == "Bot"]
        return comment["body"]
