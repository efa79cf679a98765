"""The certificates and tokens of a protected server and its clients."""

import subprocess

import grpc

from support import SERVER


class Credentials:
    """Has the tokens of root, of shop, which writes shop/ and reads prices/, and of a reader."""

    def __init__(self, directory):
        self._directory = directory
        self.ca, self._ca_key = self.issue("authority", trusted=False)
        self.cert, self.key = self.issue("user")
        self.server_cert, self.server_key = self.issue("server")
        self.tokens = directory / "tokens"
        self.root = self._token("root", "--write", "", "--admin", "")
        self.shop = self._token("shop", "--write", "shop/", "--read", "prices/")
        self.reader = self._token("reader", "--read", "")
        self.flags = ["--tls-cert", self.server_cert, "--tls-key", self.server_key,
                      "--tls-client-ca", self.ca, "--tokens", self.tokens]
        self.tls = self.showing(self.cert, self.key)

    def showing(self, cert=None, key=None):
        return grpc.ssl_channel_credentials(
            self.ca.read_bytes(), key and key.read_bytes(), cert and cert.read_bytes())

    def issue(self, name, trusted=True):
        """Returns a certificate and its key. Unless it is trusted, it signs itself."""
        cert, key = self._directory / f"{name}.crt", self._directory / f"{name}.key"
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-nodes", "-subj", f"/CN={name}",
                   "-pkeyopt", "ec_paramgen_curve:P-256", "-out", cert, "-keyout", key]
        if trusted:
            command += ["-CA", self.ca, "-CAkey", self._ca_key,
                        "-addext", "basicConstraints=CA:FALSE",
                        "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        else:
            command += ["-addext", "keyUsage=keyCertSign,digitalSignature"]
        subprocess.run(command, check=True, capture_output=True)
        return cert, key

    def _token(self, name, *rights):
        command = [SERVER, "token", name, "--tokens", self.tokens, *rights]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
