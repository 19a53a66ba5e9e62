"""The routes of GitHub's REST API that the coordinator uses, as far as their documentation tells."""

import secrets
import time

from tests.github.double.state import ACCESS, APP_ID, INSTALLATION, SECRET, app_key_pem, new_id

ROUTES = {}
REPO = "/repos/{owner}/{repo}"


class RefusalError(Exception):
    def __init__(self, status, message, headers=None):
        super().__init__(message)
        self.reply = status, {"message": message}, headers or {}


class Pages:
    """A list that the server deals out in pages."""

    def __init__(self, items, member=None):
        self.items, self.member = items, member


def route(method, path, needs):
    """`needs` is "jwt", "person", None, or an App's permission."""

    def register(handle):
        ROUTES[method, path] = handle, needs
        return handle

    return register


def one(items, **wanted):
    for item in items:
        if all(str(item[key]) == value for key, value in wanted.items()):
            return item
    raise RefusalError(404, "Not Found")


def describe_app(state):
    return {"id": APP_ID, "slug": "gpufleet", "permissions": state.permissions, "events": state.events}


@route("GET", "/app", "jwt")
def get_app(call):
    return describe_app(call.state)


@route("GET", "/app/hook/config", "jwt")
def get_hook(call):
    return {"url": call.state.webhook_url}


@route("POST", "/app-manifests/{code}/conversions", None)
def convert_manifest(call, code):
    one([{"code": "granted"}], code=code)
    more = {
        "pem": app_key_pem(),
        "webhook_secret": SECRET,
        "owner": {"login": "acme"},
        "html_url": "https://github.example/apps/gpufleet",
    }
    return describe_app(call.state) | more


@route("GET", REPO + "/installation", "jwt")
def get_installation(call):
    account = {"login": call.repository.name.partition("/")[0]}
    return describe_app(call.state) | {"id": INSTALLATION, "account": account, "suspended_at": None}


@route("POST", "/app/installations/{installation_id}/access_tokens", "jwt")
def make_token(call, installation_id):
    one([{"id": INSTALLATION}], id=installation_id)
    token = f"ghs_{APP_ID}_{secrets.token_urlsafe(200)}.x-y"
    call.state.tokens[token] = time.monotonic() + call.state.token_lag
    return {"token": token}


@route("GET", "/app/hook/deliveries", "jwt")
@route("GET", REPO + "/hooks/{hook_id}/deliveries", "person")
def list_deliveries(call, hook_id=None):
    return Pages(
        [{key: value for key, value in each.items() if key != "request"} for each in reversed(call.state.deliveries)]
    )


@route("GET", "/app/hook/deliveries/{delivery_id}", "jwt")
@route("GET", REPO + "/hooks/{hook_id}/deliveries/{delivery_id}", "person")
def get_delivery(call, delivery_id, hook_id=None):
    return one(call.state.deliveries, id=delivery_id)


@route("GET", REPO + "/hooks", "person")
def list_hooks(call):
    return Pages(call.repository.hooks)


@route("GET", "/user", "person")
def get_user(call):
    return call.user


@route("GET", REPO, "metadata")
def get_repository(call):
    return call.repository.describe()


@route("GET", REPO + "/collaborators/{username}/permission", "metadata")
def get_access(call, username):
    return one([{"login": login, "permission": level} for login, level in ACCESS.items()], login=username)


@route("GET", REPO + "/pulls", "pull_requests")
def list_pulls(call):
    owner, branch = call.query["head"].split(":")
    pulls = [each for each in call.repository.pulls.values() if each["state"] == call.query["state"]]
    return Pages(
        [each for each in pulls if call.repository.name.startswith(owner) and each["head"].get("ref") == branch]
    )


@route("GET", REPO + "/pulls/{pull_number}", "pull_requests")
def get_pull(call, pull_number):
    return one(call.repository.pulls.values(), number=pull_number)


@route("GET", REPO + "/git/ref/{ref}", "contents")
def get_ref(call, ref):
    if commit := call.repository.tip(f"refs/{ref}"):
        return {"ref": f"refs/{ref}", "object": {"type": "commit", "sha": commit}}
    raise RefusalError(404, "Not Found")


def apply_to_check(check, body):
    output = dict(body.get("output", {}))
    check["annotations"] += output.pop("annotations", [])
    check |= body | {"output": output | {"annotations_count": len(check["annotations"])}}
    if check["history"][-1:] != [check["status"]]:
        check["history"].append(check["status"])
    return check


@route("POST", REPO + "/check-runs", "checks")
def create_check(call):
    if not call.repository.tip(call.body["head_sha"] + "^{commit}"):
        raise RefusalError(422, "No commit found for SHA")
    call.repository.checks.append(
        {"id": new_id(), "status": "queued", "conclusion": None, "annotations": [], "history": []}
    )
    return apply_to_check(call.repository.checks[-1], call.body)


@route("PATCH", REPO + "/check-runs/{check_run_id}", "checks")
def update_check(call, check_run_id):
    return apply_to_check(get_check(call, check_run_id), call.body)


@route("GET", REPO + "/check-runs/{check_run_id}", "checks")
def get_check(call, check_run_id):
    return one(call.repository.checks, id=check_run_id)


@route("GET", REPO + "/commits/{ref}/check-runs", "checks")
def list_checks(call, ref):
    checks = [
        each for each in call.repository.checks if each["head_sha"] == ref and each["name"] == call.query["check_name"]
    ]
    return Pages(checks if call.query.get("filter") == "all" else checks[-1:], "check_runs")


@route("POST", REPO + "/statuses/{sha}", "statuses")
def create_status(call, sha):
    call.repository.statuses.append({"sha": sha, **call.body})
    return call.repository.statuses[-1]


@route("GET", REPO + "/issues/{issue_number}/comments", "pull_requests")
def list_comments(call, issue_number):
    return Pages([each for each in call.repository.comments if each["pull"] == int(issue_number)])


@route("POST", REPO + "/issues/{issue_number}/comments", "pull_requests")
def create_comment(call, issue_number):
    return call.repository.add_comment(int(issue_number), call.body["body"], call.user)


@route("PATCH", REPO + "/issues/comments/{comment_id}", "pull_requests")
def update_comment(call, comment_id):
    """Write access is enough to edit anyone's."""
    comment = one(call.repository.comments, id=comment_id)
    comment["body"] = call.body["body"]
    return comment


@route("POST", REPO + "/issues/comments/{comment_id}/reactions", "pull_requests")
def create_reaction(call, comment_id):
    call.repository.reactions.append((one(call.repository.comments, id=comment_id)["id"], call.body["content"]))
    return {}
