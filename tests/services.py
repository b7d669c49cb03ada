"""Real PostgreSQL and S3 servers, on loopback."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
from pyarrow import fs

from tests.support import free_port, require, until

PASSWORD, ACCESS_KEY, SECRET_KEY = "p@ss/w0rd?x", "reader", "s3cret/Key+1"


@contextmanager
def running(command, **options):
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def eventually(attempt, error):
    def succeeded():
        with suppress(error):
            return attempt() or True

    return until(succeeded, 120)


@contextmanager
def postgresql(folder):
    """Gives its port, and a connection of the user `dnn`."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    require(initdb, "PostgreSQL")
    not_as_root = [] if os.geteuid() else ["unshare", "--map-user=1000", "--map-group=1000"]
    (secret := folder / "password").write_text(PASSWORD)
    data, port = folder / "data", free_port()
    flags = ["-D", data, "-U", "dnn", "--auth=scram-sha-256", f"--pwfile={secret}", "--encoding=UTF8", "--no-sync"]
    subprocess.run([*not_as_root, initdb, *flags], check=True, capture_output=True)
    with running(
        [*not_as_root, Path(initdb).with_name("postgres"), "-D", data, "-h", "127.0.0.1", "-p", port, "-k", ""]
    ):
        options = {"host": "127.0.0.1", "port": port, "user": "dnn", "password": PASSWORD, "dbname": "postgres"}
        with eventually(lambda: psycopg.connect(**options, autocommit=True), psycopg.OperationalError) as connection:
            yield port, connection


@contextmanager
def seaweedfs(folder):
    """Gives the variables that lead to it, and a file system in which the bucket `data` exists."""
    require(shutil.which("weed"), "SeaweedFS")
    identity = {
        "name": "dnn",
        "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
        "actions": ["Admin"],
    }
    (config := folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{suffix}": free_port() for part in parts for suffix in ("", ".grpc")}
    flags = [
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-s3",
        f"-s3.config={config}",
    ]
    flags += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=20", "-volume.minFreeSpace=1MiB"]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    variables = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    variables |= {"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true", "NO_PROXY": "127.0.0.1"}
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # before the SDK starts in this process
    with running(["weed", "server", *flags, *(f"-{name}={port}" for name, port in ports.items())], cwd=folder):
        credentials = {"access_key": ACCESS_KEY, "secret_key": SECRET_KEY, "region": "us-east-1"}
        system = fs.S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True, **credentials)
        eventually(lambda: system.create_dir("data"), OSError)
        yield variables, system
