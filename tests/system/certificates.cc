#include "tests/system/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <atomic>
#include <memory>

#include "baton/check.h"
#include "proto/grpc_runtime.h"

namespace baton {
namespace {

template <typename T>
std::unique_ptr<T, void (*)(T*)> OwnOpenSsl(T* object, void (*release)(T*)) {
  BATON_CHECK(object != nullptr);
  return {object, release};
}

auto OpenPem(const std::string& path, const char* mode) {
  return OwnOpenSsl(BIO_new_file(path.c_str(), mode), BIO_free_all);
}

void AddExtension(X509* cert, int kind, const std::string& value) {
  const auto extension =
      OwnOpenSsl(X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()), X509_EXTENSION_free);
  BATON_CHECK(X509_add_ext(cert, extension.get(), -1) == 1);
}

// Without an `issuer`, the certificate is an authority's, and signs itself.
KeyPair WriteKeyPair(const std::filesystem::path& dir, const std::string& name,
                     const CertificateOptions& options, const KeyPair* issuer) {
  static std::atomic<int> serial = 0;
  wire::TuneGrpcRuntime();
  const auto key = OwnOpenSsl(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const auto cert = OwnOpenSsl(X509_new(), X509_free);
  X509_set_version(cert.get(), X509_VERSION_3);
  X509_set_pubkey(cert.get(), key.get());
  ASN1_INTEGER_set(X509_get_serialNumber(cert.get()), ++serial);
  const std::chrono::seconds until = options.valid_for;
  const std::chrono::seconds since = std::min(until, {}) - std::chrono::hours(1);
  X509_gmtime_adj(X509_getm_notBefore(cert.get()), since.count());
  X509_gmtime_adj(X509_getm_notAfter(cert.get()), until.count());
  X509_NAME* const subject = X509_get_subject_name(cert.get());
  X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_UTF8,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);

  if (issuer == nullptr) {
    AddExtension(cert.get(), NID_basic_constraints, "critical,CA:TRUE");
    X509_set_issuer_name(cert.get(), subject);
    BATON_CHECK(X509_sign(cert.get(), key.get(), EVP_sha256()) > 0);
  } else {
    const auto issuer_cert = OwnOpenSsl(
        PEM_read_bio_X509(OpenPem(issuer->cert, "r").get(), nullptr, nullptr, nullptr), X509_free);
    const auto issuer_key = OwnOpenSsl(
        PEM_read_bio_PrivateKey(OpenPem(issuer->key, "r").get(), nullptr, nullptr, nullptr),
        EVP_PKEY_free);
    AddExtension(cert.get(), NID_subject_alt_name, options.names);
    X509_set_issuer_name(cert.get(), X509_get_subject_name(issuer_cert.get()));
    BATON_CHECK(X509_sign(cert.get(), issuer_key.get(), EVP_sha256()) > 0);
  }

  KeyPair files{dir / (name + ".crt"), dir / (name + ".key")};
  BATON_CHECK(PEM_write_bio_X509(OpenPem(files.cert, "w").get(), cert.get()) == 1);
  BATON_CHECK(PEM_write_bio_PrivateKey(OpenPem(files.key, "w").get(), key.get(), nullptr, nullptr,
                                       0, nullptr, nullptr) == 1);
  return files;
}

}  // namespace

// The directory's name tells one authority from another.
CertificateAuthority::CertificateAuthority()
    : own_(WriteKeyPair(dir_.path(), dir_.path().filename(), {}, nullptr)) {}

KeyPair CertificateAuthority::Issue(const std::string& name,
                                    const CertificateOptions& options) const {
  return WriteKeyPair(dir_.path(), name, options, &own_);
}

}  // namespace baton
