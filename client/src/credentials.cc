#include "client/src/credentials.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "base/units.h"
#include "client/src/address.h"

namespace baton::client {
namespace {

// How gRPC reports the faults of TLS that are certain.
constexpr std::string_view kWrongName = "not in peer certificate";
constexpr std::string_view kUntrusted = "certificate verify failed";
constexpr std::string_view kNoTls = "wrong version number";

constexpr std::size_t kTokenBytesMax = 4 * kKiB;  // Servers drop a call whose headers pass 8 KiB.
constexpr std::size_t kPemBytesMax = 4 * kMiB;

template <typename T>
using Freed = std::unique_ptr<T, void (*)(T*)>;

// A file of the user's, which a failure names along with its purpose.
struct SecretFile {
  std::string_view purpose;
  const std::string& path;

  Status Refuse(std::string_view cause) const {
    return Error(Code::kInvalidArgument, "could not use the {} file {}: {}", purpose, Quote(path),
                 cause);
  }

  Result<std::string> Read(std::size_t bytes_max) const {
    const Freed<std::FILE> file(std::fopen(path.c_str(), "re"),
                                [](std::FILE* open) { std::fclose(open); });
    if (!file) return Refuse(std::generic_category().message(errno));
    std::string text;
    for (int byte = 0; (byte = std::getc(file.get())) != EOF;) {
      if (text.size() == bytes_max) return Refuse("it is larger than " + FormatSize(bytes_max));
      text += static_cast<char>(byte);
    }
    if (std::ferror(file.get()) != 0) return Refuse(std::generic_category().message(errno));
    if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);  // A byte order mark.
    return text;
  }
};

Freed<BIO> PemReader(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free_all};
}

// Or OpenSSL would ask for one on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

// Null if there is none, or if any is damaged.
Freed<X509> FirstCertificate(const std::string& pem) {
  const Freed<BIO> reader = PemReader(pem);
  const auto next = [&reader] {
    return Freed<X509>(PEM_read_bio_X509(reader.get(), nullptr, NoPassphrase, nullptr), X509_free);
  };
  Freed<X509> first = next();
  while (first && next()) {
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) first.reset();
  ERR_clear_error();
  return first;
}

Result<std::string> ReadCertificates(const SecretFile& file) {
  Result<std::string> pem = file.Read(kPemBytesMax);
  if (!pem.ok() || FirstCertificate(*pem)) return pem;
  return file.Refuse("it does not hold whole certificates in PEM");
}

Result<std::string> ReadKey(const SecretFile& file, const std::string& chain) {
  Result<std::string> pem = file.Read(kPemBytesMax);
  BATON_TRY(pem);
  const Freed<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(PemReader(*pem).get(), nullptr, NoPassphrase, nullptr),
      EVP_PKEY_free);
  const bool fits = key && X509_check_private_key(FirstCertificate(chain).get(), key.get()) == 1;
  ERR_clear_error();
  if (!key) return file.Refuse("it does not hold a private key in PEM, without a passphrase");
  if (!fits) return file.Refuse("it is not the key of the client certificate");
  return pem;
}

// gRPC aborts the process on a header that is not printable ASCII.
bool IsOneHeaderWord(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return byte > ' ' && byte <= '~'; });
}

std::string_view WithoutSpaceAround(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

template <typename... Phrases>
bool Says(std::string_view text, const Phrases&... any_of) {
  return ((text.find(any_of) != std::string_view::npos) || ...);
}

}  // namespace

bool UsesTls(const Security& security) {
  return security.tls || !security.ca_file.empty() || !security.cert_file.empty() ||
         !security.key_file.empty() || !security.server_name.empty();
}

Result<std::optional<Certificates>> LoadCertificates(const Security& security) {
  if (!UsesTls(security)) return std::nullopt;
  if (security.cert_file.empty() != security.key_file.empty()) {
    return Status(Code::kInvalidArgument, security.key_file.empty()
                                              ? "the client certificate was given without its key"
                                              : "the client key was given without its certificate");
  }
  if (!IsOneHeaderWord(security.server_name)) {
    return Error(Code::kInvalidArgument, "the TLS server name {} is not a host's name",
                 QuoteBriefly(security.server_name));
  }
  Certificates loaded;
  if (!security.ca_file.empty()) {
    Result<std::string> authorities = ReadCertificates({"CA", security.ca_file});
    BATON_TRY(authorities);
    loaded.authorities = *std::move(authorities);
  }
  if (!security.cert_file.empty()) {
    Result<std::string> chain = ReadCertificates({"client certificate", security.cert_file});
    BATON_TRY(chain);
    Result<std::string> key = ReadKey({"client key", security.key_file}, *chain);
    BATON_TRY(key);
    loaded.chain = *std::move(chain);
    loaded.key = *std::move(key);
  }
  return loaded;
}

Result<std::string> LoadAuthorization(const Security& security, std::string_view address) {
  const Result<Address> server = ParseAddress(address);
  BATON_TRY(server);
  const bool from_file = !security.token_file.empty();
  if (!from_file && security.token.empty()) return "";
  if (!UsesTls(security) && !server->loopback) {
    return Error(Code::kInvalidArgument,
                 "will not send a token in the clear to {}, which is beyond loopback; use TLS",
                 address);
  }
  const SecretFile file{"token", security.token_file};
  const Result<std::string> text = from_file ? file.Read(kTokenBytesMax) : security.token;
  BATON_TRY(text);
  const auto refuse = [&](const std::string& cause) {
    return from_file ? file.Refuse(cause)
                     : Status(Code::kInvalidArgument, "could not use the token: " + cause);
  };
  const std::string_view token = WithoutSpaceAround(*text);
  if (token.empty()) return refuse("it is blank");
  if (token.size() > kTokenBytesMax) {
    return refuse("it is larger than " + FormatSize(kTokenBytesMax));
  }
  if (!IsOneHeaderWord(token)) return refuse("a token is one word of printable ASCII");
  return "Bearer " + std::string(token);
}

// A hang-up proves nothing, since a proxy does that too while its server is away.
bool MayComeBack(const Status& failure) {
  return failure.code() == Code::kUnavailable &&
         !Says(failure.message(), kWrongName, kUntrusted, kNoTls);
}

std::string ExplainUnreached(const Security& security, const std::string& reason) {
  const bool hung_up = Says(reason, "Socket closed", "reset by peer", "Broken pipe");
  std::string_view likely;
  if (!UsesTls(security)) {
    if (hung_up) likely = "the server hung up, as one that needs TLS would";
  } else if (Says(reason, kWrongName)) {
    likely = "the server's certificate is for another name";
  } else if (Says(reason, kUntrusted)) {
    likely = "the server's certificate has expired, or this client does not trust its authority";
  } else if (Says(reason, kNoTls, "Handshake read failed")) {
    likely = "it seems that the server does not use TLS";
  } else if (hung_up || Says(reason, "TSI_")) {
    likely = security.cert_file.empty()
                 ? "the server hung up, as one that needs a client certificate would"
                 : "the server hung up, as one that does not trust the client certificate would";
  }
  return likely.empty() ? reason : fmt::format("{} ({})", likely, reason);
}

}  // namespace baton::client
