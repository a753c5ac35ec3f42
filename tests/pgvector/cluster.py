"""A temporary PostgreSQL with pgvector, installed from conda-forge and run on loopback."""

import asyncio
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

CLUSTER_MAJOR_VERSION = 17
PGVECTOR_PACKAGE = "pgvector=0.8.1"
# PostgreSQL cannot run as root, and another user may not be able to read the checkout or root's home.
SERVER_USER_OPTIONS = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def find_program(name, major_version=CLUSTER_MAJOR_VERSION):
    """Return a PostgreSQL executable from SLIMVEC_TEST_POSTGRES_BIN, or else one of `major_version`."""
    return (
        Path(os.environ.get("SLIMVEC_TEST_POSTGRES_BIN") or install_postgres(major_version)).absolute() / name
    )


def install_postgres(major_version):
    """Return the directory of PostgreSQL's executables, which are installed on first use."""
    packages = [f"postgresql={major_version}"]
    if major_version == CLUSTER_MAJOR_VERSION:  # Other versions supply only client programs.
        packages.append(PGVECTOR_PACKAGE)
    prefix = Path(tempfile.gettempdir()) / f"slimvec-postgres-{major_version}-{os.geteuid()}"
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "complete").exists():
            from rattler import VirtualPackage, install, solve

            async def install_packages():
                records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
                await install(records, prefix, show_progress=False)

            asyncio.run(install_packages())
            (prefix / "complete").touch()
    return prefix / "bin"


@contextmanager
def create_server_directory(parent_directory=None):
    with tempfile.TemporaryDirectory(prefix="slimvec-server-", dir=parent_directory) as directory:
        if SERVER_USER_OPTIONS:
            shutil.chown(directory, SERVER_USER_OPTIONS["user"], SERVER_USER_OPTIONS["group"])
        yield Path(directory)


class Cluster:
    def __init__(self, directory, settings):
        self.directory, self.port, self.settings = directory, find_free_port(), settings
        self.url = f"postgresql://postgres:slimvec@127.0.0.1:{self.port}/postgres"

    def run_program(self, program, *arguments):
        command = [find_program(program), "--pgdata=data", *arguments]
        subprocess.run(
            command, cwd=self.directory, check=True, stdout=subprocess.DEVNULL, **SERVER_USER_OPTIONS
        )

    def start(self, **overrides):
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        options = " ".join(
            f"-c {name}={value}" for name, value in (settings | self.settings | overrides).items()
        )
        self.run_program("pg_ctl", "start", "--log=log", f"--options={options}")

    def stop(self, mode="immediate"):
        self.run_program("pg_ctl", "stop", f"--mode={mode}")


@contextmanager
def run_cluster(parent_directory=None, **settings):
    with create_server_directory(parent_directory) as directory:
        cluster = Cluster(directory, {"fsync": "off", **settings})
        (directory / "password").write_text("slimvec")
        options = ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C", "--no-sync"]
        cluster.run_program("initdb", "--username=postgres", *options)
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.stop()
