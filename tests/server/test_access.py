import json
import socket
import stat

import grpc
import pytest
import trustme

from dnn_client import Client, PermissionDenied, Tls, Unauthenticated, Unavailable
from dnn_server import Server
from tests.support import PENGUINS, QUICK, Cli, ServerProcess

ADMIN, PREDICT = "admin-secret", "predict-secret"
OPEN = {"Check", "Watch", "ServerLive", "ServerReady"}
FOR_PREDICT = {
    "Predict",
    "Forecast",
    "PredictStream",
    "GetModel",
    "ServerReflectionInfo",
    "ServerMetadata",
    "ModelReady",
    "ModelMetadata",
    "ModelInfer",
}


@pytest.fixture(scope="module")
def guarded():
    with Server(admin_token=ADMIN, predict_token=PREDICT) as server:
        yield server


def admitted(server, token):
    names = set()
    with grpc.insecure_channel(server.address) as channel:
        for path in server.running.methods:
            call = channel.stream_stream(path)(iter([b""]), metadata=[("authorization", token)] if token else None)
            try:
                next(call, None)
            except grpc.RpcError as error:
                if error.code().name in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
                    continue
            call.cancel()
            names.add(path.rpartition("/")[2])
    return names


def test_every_registered_method_is_closed_unless_it_is_meant_to_be_open(guarded):
    everything = {path.rpartition("/")[2] for path in guarded.running.methods}
    for token in (None, "Bearer wrong", ADMIN, f"Bearer {ADMIN}x", "Bearer "):
        assert admitted(guarded, token) == OPEN & everything
    assert admitted(guarded, f"Bearer {PREDICT}") == (OPEN | FOR_PREDICT) & everything
    assert admitted(guarded, f"bearer {ADMIN}") == everything
    assert {"Train", "Check", "GetWeights"} <= everything


def test_the_predict_role_sees_columns_and_labels_but_no_values(guarded, tmp_path):
    with Client(guarded.address, ADMIN) as admin, Client(guarded.address, PREDICT) as caller:
        admin.train("m", PENGUINS, target="species", **QUICK).wait()
        assert "Biscoe" in repr(admin.get_model("m"))
        info = caller.get_model("m")
        assert (info.columns["island"], info.classes) == ("category", ["Adelie", "Chinstrap", "Gentoo"])
        assert "Biscoe" not in repr(vars(info))
        assert len(caller.predict("m", PENGUINS).labels) == 344
        with pytest.raises(PermissionDenied):
            caller.export_model("m", tmp_path / "m")
    cli = Cli(guarded.address, tmp_path, DNN_TOKEN=PREDICT)
    assert "island" in cli("models", "show", "m")
    assert "DNN_TOKEN" in cli.error("models", "list", "--token", "wrong")


def test_off_loopback_tokens_are_made_kept_private_and_never_logged(tmp_path):
    cli = Cli("", tmp_path, DNN_DATA_DIR=str(tmp_path))
    assert "not loopback" in cli.error("token")
    with ServerProcess(tmp_path, host="0.0.0.0") as server:
        admin, predict = cli("token").removesuffix("\n"), cli.json("token", "--role", "predict")["token"]
        assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("tokens/*/token")} == {0o600}
        server.stop()
        server.start()
        assert server.client(token=admin).list_models() == []
        with pytest.raises(PermissionDenied):
            server.client(token=predict).list_models()
        with pytest.raises(Unauthenticated):
            server.client().list_models()
        server.stop()
        assert not any(admin in line or predict in line for line in server.log)


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca")
    for name, issued in {
        "server": authority.issue_cert("localhost"),
        "numeric": authority.issue_cert("127.0.0.1"),
        "client": authority.issue_cert("client.test"),
        "stranger": trustme.CA().issue_cert("x.test"),
    }.items():
        issued.cert_chain_pems[0].write_to_path(folder / name)
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    return folder


@pytest.mark.full
def test_tls_and_what_each_mismatch_says(pems, server):
    with Server(tls_cert=pems / "server", tls_key=pems / "server.key") as secure:
        port = secure.running.address.port
        assert Client(f"localhost:{port}", tls=Tls(pems / "ca")).list_models() == []
        for address, tls, advice in [
            (f"localhost:{port}", None, "write grpcs://"),
            (f"grpcs://127.0.0.1:{port}", None, r"not trusted.*Tls\(ca="),
            (f"127.0.0.1:{port}", Tls(pems / "ca"), "another host name"),
            (f"grpcs://{server.address}", None, "write grpc://"),
        ]:
            with pytest.raises(Unavailable, match=advice):
                Client(address, tls=tls).list_models()


def test_the_systems_authorities_are_trusted(pems, monkeypatch):
    monkeypatch.delenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(pems / "ca"))
    with Server(tls_cert=pems / "numeric", tls_key=pems / "numeric.key") as secure:
        assert Client(f"grpcs://{secure.address}").list_models() == []


def test_each_server_of_a_list_is_checked_against_its_own_name(pems, model_files):
    with (
        Server(tls_cert=pems / "server", tls_key=pems / "server.key") as named,
        Server(tls_cert=pems / "numeric", tls_key=pems / "numeric.key") as numeric,
    ):
        addresses, tls = [f"localhost:{named.running.address.port}", numeric.address], Tls(pems / "ca")
        Client(numeric.address, tls=tls).import_model("m", model_files[0])
        both = Client(addresses, tls=tls)
        assert sorted(len(both.list_models()) for _ in range(2)) == [0, 1]


def test_the_health_socket_needs_no_address_or_certificate(pems, tmp_path):
    cli, tls = Cli("", tmp_path), {"tls_cert": pems / "server", "tls_key": pems / "server.key"}
    with Server(tls_client_ca=pems / "ca", health_socket=tmp_path / "s", **tls):
        assert cli("health", "--socket", "s") == "SERVING\n"
    assert "no dnn server answers" in cli.error("health", "--socket", "s")


@pytest.mark.full
def test_mutual_tls(pems, tmp_path):
    with Server(tls_cert=pems / "server", tls_key=pems / "server.key", tls_client_ca=pems / "ca") as secure:
        cli = Cli(f"localhost:{secure.running.address.port}", tmp_path, DNN_CLIENT_CA=str(pems / "ca"))
        assert (
            json.loads(
                cli("models", "list", "--json", "--client-cert", pems / "client", "--client-key", pems / "client.key")
            )
            == []
        )
        assert "--client-cert" in cli.error("models", "list")
        assert "--client-cert" in cli.error(
            "models", "list", "--client-cert", pems / "stranger", "--client-key", pems / "stranger.key"
        )


def test_a_key_of_another_certificate_is_refused_at_the_start(pems, cli):
    flags = (
        "--listen",
        "127.0.0.1:0",
        "--data-dir",
        "d",
        "--tls-cert",
        pems / "server",
        "--tls-key",
        pems / "client.key",
    )
    assert "its own unencrypted key" in cli.error("serve", *flags)


@pytest.mark.parametrize(("scheme", "first_bytes"), [("", b"\x16\x03"), ("grpc://", b"PR")])
def test_any_address_but_loopback_gets_tls_unless_it_says_otherwise(scheme, first_bytes):
    # 0.0.0.0 reaches this machine's own listener, and does not count as loopback.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with (
            Client(f"{scheme}0.0.0.0:{listener.getsockname()[1]}", ADMIN, timeout=0.3) as client,
            pytest.raises(Exception, match="in time"),
        ):
            client.list_models()
        with listener.accept()[0] as connection:
            assert connection.recv(2) == first_bytes
