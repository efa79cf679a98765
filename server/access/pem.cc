#include "server/access/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <ctime>
#include <utility>

namespace baton::server {
namespace {

Owned<BIO, BIO_free> ReaderOf(std::string_view pem) {
  ERR_clear_error();
  return Owned<BIO, BIO_free>(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

// Or OpenSSL would ask for one on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

}  // namespace

std::vector<Certificate> ValidCertificates(std::string_view pem) {
  constexpr std::string_view kBegin = "\n-----BEGIN ";
  std::vector<Certificate> certificates;
  // One block at a time, or one that is cut short would take the next with it.
  while (!pem.empty()) {
    const std::string_view block = pem.substr(0, std::min(pem.find(kBegin), pem.size() - 1) + 1);
    pem.remove_prefix(block.size());
    Certificate next(PEM_read_bio_X509_AUX(ReaderOf(block).get(), nullptr, NoPassphrase, nullptr));
    if (next != nullptr) certificates.push_back(std::move(next));
  }
  return certificates;
}

std::string ToPem(const Certificate& certificate) {
  const Owned<BIO, BIO_free> writer(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509_AUX(writer.get(), certificate.get());
  std::string pem(BIO_ctrl_pending(writer.get()), '\0');
  BIO_read(writer.get(), pem.data(), static_cast<int>(pem.size()));
  return pem;
}

Result<std::vector<Certificate>> ParseCertificates(std::string_view pem) {
  std::vector<Certificate> certificates = ValidCertificates(pem);
  // Each has two marks, so those left over belong to one that OpenSSL did not take.
  std::size_t marks = 0;
  for (const std::string_view mark : {"-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"}) {
    for (auto at = pem.find(mark); at != std::string_view::npos; at = pem.find(mark, at + 1)) {
      const std::size_t line = pem.rfind('\n', at) + 1;
      marks += pem[line] == '#' ? 0 : 1;
    }
  }
  if (marks <= 2 * certificates.size()) return certificates;
  return Status(Code::kInvalidArgument, "a certificate in it is damaged, indented or cut short");
}

Owned<EVP_PKEY, EVP_PKEY_free> ParseKey(std::string_view pem) {
  return Owned<EVP_PKEY, EVP_PKEY_free>(
      PEM_read_bio_PrivateKey(ReaderOf(pem).get(), nullptr, NoPassphrase, nullptr));
}

UnixMillis ExpiryOf(const Certificate& certificate) {
  std::tm end{};
  if (ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &end) != 1) return 0;
  return UnixMillis{timegm(&end)} * 1000;
}

}  // namespace baton::server
