"""Starts Kubernetes' control plane, and speaks to its API server."""

import json
import re
import secrets
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPException, HTTPSConnection
from urllib.parse import urlencode

from processes import reserve, running, until


def revision(thing):
    return int(thing["metadata"]["resourceVersion"])


def name(thing):
    return thing["metadata"]["name"]


class Refused(OSError):
    def __init__(self, code, text):
        super().__init__(f"{code}: {text}")
        self.code = code


class Api:
    def __init__(self, address, certificate, token):
        self.address, self.certificate, self.token = address, certificate, token
        self._tls = ssl.create_default_context(cafile=certificate)

    def connect(self):
        return HTTPSConnection(self.address, context=self._tls, timeout=90)

    def send(self, connection, method, path, body=None, **query):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection.request(method, f"{path}?{urlencode(query)}", body and json.dumps(body), headers)
        response = connection.getresponse()
        if response.status >= 400:
            raise Refused(response.status, response.read().decode())
        return response

    def text(self, method, path, body=None, **query):
        connection = self.connect()
        try:
            return self.send(connection, method, path, body, **query).read().decode()
        finally:
            connection.close()

    def get(self, path, **query):
        return json.loads(self.text("GET", path, **query))

    def create(self, path, called, **fields):
        return json.loads(self.text("POST", path, {"metadata": {"name": called}, **fields}))

    def update(self, path, thing, **fields):
        return json.loads(self.text("PUT", f"{path}/{name(thing)}", {**thing, **fields}))

    def delete(self, path, called):
        self.text("DELETE", f"{path}/{called}")

    def namespace(self, called):
        self.create("/api/v1/namespaces", called)
        return f"/api/v1/namespaces/{called}"

    def metric(self, family, *labels):
        """The sum of the series that have all those labels."""
        series = re.findall(rf"^{family}{{(.*)}} (\S+)$", self.text("GET", "/metrics"), re.M)
        return sum(float(value) for has, value in series if all(label in has for label in labels))


class Watch:
    """Collects the events of one request. It never resumes: what follows an end is missed."""

    def __init__(self, api, path, **query):
        self.events = []
        self._connection = api.connect()
        self._response = api.send(self._connection, "GET", path, watch="true", **query)
        self._reader = threading.Thread(target=self._read)

    def __enter__(self):
        self._reader.start()
        return self

    def __exit__(self, *exception):
        with suppress(OSError):
            self._connection.sock.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._connection.close()

    def wait(self, kind, called=None):
        """Returns the object of the first such event."""
        def arrived():
            is_open = self._reader.is_alive()
            found = [thing for was, thing in self.events
                     if was == kind and called in (None, thing["metadata"].get("name"))]
            assert found or is_open, f"the watch ended with {self.events[-1:]}"
            return found
        return until(arrived)[0]

    def _read(self):
        with suppress(OSError, HTTPException):
            for event in map(json.loads, self._response):
                self.events.append((event["type"], event["object"]))


@contextmanager
def api_server(directory, endpoints, *flags):
    key, certificate, tokens = (directory / file for file in ("key.pem", "cert.pem", "tokens.csv"))
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=kube",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                   check=True, capture_output=True)
    token = secrets.token_hex()
    tokens.write_text(f"{token},admin,admin,system:masters\n")
    with ExitStack() as cleanup:
        api = Api(reserve(cleanup), certificate, token)
        log = directory / "kube-apiserver.log"
        process = cleanup.enter_context(running(
            log, "kube-apiserver", "--etcd-servers=" + ",".join(f"http://{at}" for at in endpoints),
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
            "--secure-port=" + api.address.split(":")[1], "--endpoint-reconciler-type=none",
            f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}",
            f"--token-auth-file={tokens}", "--authorization-mode=RBAC",
            f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
            f"--service-account-issuer=https://{api.address}",
            "--service-cluster-ip-range=10.0.0.0/24", *flags))

        def ready():
            assert process.poll() is None, log.read_text()[-2000:]
            return api.text("GET", "/readyz") == "ok"
        until(ready, 150)
        yield api


def controller_manager(directory, api):
    config = directory / "kubeconfig"
    config.write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "users": [{"name": "it", "user": {"token": api.token}}],
        "clusters": [{"name": "it", "cluster": {"server": f"https://{api.address}",
                                                "certificate-authority": str(api.certificate)}}],
    }))
    return running(directory / "kube-controller-manager.log", "kube-controller-manager",
                   f"--kubeconfig={config}", "--secure-port=0",
                   f"--flex-volume-plugin-dir={directory}/plugins")
