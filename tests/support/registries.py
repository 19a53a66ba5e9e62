"""A real package index and a real OCI registry on loopback, and packages and images for them."""

import functools
import http.server
import io
import shutil
import socket
import subprocess
import sysconfig
import tarfile
import threading
import zipfile
from pathlib import Path

from tests.support.programs import Daemon, wait_for, write_files


class PackageIndex:
    """Python's file server, whose folder listings are a simple index as PEP 503 has it."""

    def __init__(self, folder):
        self.folder, self.requests, self.is_down = folder, [], False
        index = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            def do_GET(self):
                index.requests.append(self.path)
                self.send_error(503) if index.is_down else super().do_GET()

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def publish(self, name, version, source, needs=()):
        record = f"{name}-{version}.dist-info"
        metadata = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in needs)]
        files = {
            f"{name}.py": source,
            f"{record}/METADATA": "\n".join(["Metadata-Version: 2.1", *metadata, ""]),
            f"{record}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{record}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{record}/RECORD"])
        (self.folder / name).mkdir(exist_ok=True)
        with zipfile.ZipFile(self.folder / name / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)

    def publish_for_conda(self, name, version, program):
        """As the channel at `url`, with a program of that name."""
        facts = f'"name": "{name}", "version": "{version}", "build": "0", "build_number": 0, "depends": []'
        facts += ', "noarch": "generic", "subdir": "noarch"'
        files = {f"bin/{name}": program, "info/index.json": f"{{{facts}}}", "info/files": f"bin/{name}\n"}
        file = f"{name}-{version}-0.tar.bz2"
        listings = {"noarch": f'"{file}": {{{facts}}}', "linux-64": "", "linux-aarch64": ""}
        write_files(
            self.folder, {f"{part}/repodata.json": f'{{"packages": {{{each}}}}}' for part, each in listings.items()}
        )
        with tarfile.open(self.folder / "noarch" / file, "w:bz2") as package:
            for path, text in files.items():
                entry = tarfile.TarInfo(path)
                entry.size, entry.mode = len(text), 0o755
                package.addfile(entry, io.BytesIO(text.encode()))

    def stop(self):
        self._server.shutdown()


class Registry:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        storage = f"storage: {{filesystem: {{rootdirectory: {folder}/data}}}}"
        self._folder = write_files(
            folder, {"config.yml": f"version: 0.1\n{storage}\nhttp: {{addr: '{self.address}'}}\n"}
        )
        log = folder / "registry.log"
        self._daemon = Daemon([shutil.which("docker-registry"), "serve", folder / "config.yml"], {}, log)
        wait_for(lambda: "listening on" in log.read_text(), "the registry")

    def push(self, name, root, **variables):
        """Makes an image of the folder `root`, and returns its full name."""
        layout = f"{self._folder}/layout-{len(list(self._folder.iterdir()))}"
        for command in (
            ["umoci", "init", "--layout", layout],
            ["umoci", "new", "--image", layout],
            ["umoci", "insert", "--rootless", "--image", layout, root, "/"],
            ["umoci", "config", "--image", layout, *(f"--config.env={key}={it}" for key, it in variables.items())],
            [
                "skopeo",
                "--insecure-policy",
                "copy",
                "--dest-tls-verify=false",
                f"oci:{layout}",
                f"docker://{self.address}/{name}",
            ],
        ):
            subprocess.run(command, check=True, capture_output=True)
        return f"{self.address}/{name}"

    def stop(self):
        self._daemon.stop()


def make_root(folder, programs=(), with_python=False):
    """A small system, of this machine's own programs and the libraries that they need."""
    wanted = [f"/usr/bin/{name}" for name in ("sh", "env", "cat", "mkdir", "touch", "ls", "chmod", *programs)]
    libraries = []
    if with_python:
        import numpy

        library = Path(sysconfig.get_path("stdlib"))
        spared = shutil.ignore_patterns("test", "tests", "config-*", "ensurepip", "sitecustomize.py")
        for tree in (library, Path(numpy.__file__).parent):
            shutil.copytree(tree, folder / tree.relative_to("/"), ignore=spared, ignore_dangling_symlinks=True)
            libraries += map(str, tree.rglob("*.so"))
        wanted.append("/usr/bin/python3")
        libraries.append(shutil.which("uv"))  # Any real image has the parts of the C library that it needs.
    listed = subprocess.run(["ldd", *wanted, *libraries], capture_output=True, text=True).stdout
    needed = {
        word
        for line in listed.splitlines()
        if line[0] == "\t"
        for word in line.split()
        if word.startswith(("/lib", "/usr/lib"))
    }
    for path in {*wanted, *needed}:
        (folder / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / path[1:])
    (folder / "bin").symlink_to("usr/bin")
    return folder
