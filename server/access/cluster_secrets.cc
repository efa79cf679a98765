#include "server/access/cluster_secrets.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <algorithm>

#include "base/coding.h"
#include "base/error.h"
#include "base/quote.h"

namespace baton::server {
namespace {

constexpr std::size_t kSecretBytesMin = 16;
constexpr std::size_t kSecretBytesMax = 1024;
constexpr std::size_t kNonceBytes = 32;

}  // namespace

std::string ClusterSecret::Prove(Role role, std::string_view question,
                                 std::string_view answer) const {
  std::string message(1, static_cast<char>(role));
  PutString(message, question);
  PutString(message, answer);
  std::string proof(EVP_MD_size(EVP_sha256()), '\0');
  BATON_CHECK(HMAC(EVP_sha256(), text_.data(), static_cast<int>(text_.size()),
                   reinterpret_cast<const unsigned char*>(message.data()), message.size(),
                   reinterpret_cast<unsigned char*>(proof.data()), nullptr) != nullptr);
  return proof;
}

bool ClusterSecret::Accepts(std::string_view proof, Role role, std::string_view question,
                            std::string_view answer) const {
  const std::string right = Prove(role, question, answer);
  return proof.size() == right.size() &&
         CRYPTO_memcmp(proof.data(), right.data(), right.size()) == 0;
}

Result<ClusterSecrets> ClusterSecrets::Load(const Path& file) {
  const Result<std::string> text = FileSystem::Posix().Read(file);
  BATON_TRY(text);
  const auto unusable = [&file](std::string_view cause) {
    return Error(Code::kInvalidArgument,
                 "could not use {} as the cluster's secret: {}; `openssl rand -hex 32` makes one",
                 Quote(file.native()), cause);
  };

  ClusterSecrets loaded;
  loaded.secrets_.clear();
  for (const absl::string_view line :
       absl::StrSplit(absl::StripPrefix(*text, "\xef\xbb\xbf"), absl::ByAnyChar("\r\n"))) {
    const std::string secret(absl::StripAsciiWhitespace(line));
    if (secret.empty()) continue;
    if (!std::ranges::all_of(secret, absl::ascii_isgraph)) {
      return unusable("a line has spaces, or is not ASCII, as when a file is saved as UTF-16");
    }
    if (secret.size() < kSecretBytesMin || secret.size() > kSecretBytesMax) {
      return unusable(
          fmt::format("a line is not {} to {} characters long", kSecretBytesMin, kSecretBytesMax));
    }
    loaded.secrets_.emplace_back(secret);
  }
  if (loaded.secrets_.empty()) return unusable("it is empty");
  return loaded;
}

std::string ClusterSecrets::NewNonce() {
  std::string nonce(kNonceBytes, '\0');
  BATON_CHECK(RAND_bytes(reinterpret_cast<unsigned char*>(nonce.data()), kNonceBytes) == 1);
  return nonce;
}

}  // namespace baton::server
