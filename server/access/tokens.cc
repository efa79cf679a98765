#include "server/access/tokens.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/quote.h"

namespace baton::server {
namespace {

using Json = nlohmann::ordered_json;

std::string Hex(const TokenHash& bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

Result<TokenHash> HashFromHex(std::string_view hex) {
  TokenHash hash{};
  bool valid = hex.size() == 2 * hash.size();
  for (std::size_t i = 0; valid && i < hash.size(); ++i) {
    const char* const pair = hex.data() + 2 * i;
    valid = std::from_chars(pair, pair + 2, hash[i], 16).ptr == pair + 2;
  }
  if (!valid) return Error(Code::kInvalidArgument, R"("sha256" must be 64 hexadecimal digits)");
  return hash;
}

// Names go into logs, listings and idempotency records.
Status CheckName(std::string_view name) {
  constexpr std::size_t kNameBytesMax = 64;
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) || c == '.' || c == '_' || c == '@' || c == '-';
  };
  if (!name.empty() && name.size() <= kNameBytesMax && std::ranges::all_of(name, plain)) return {};
  return Error(Code::kInvalidArgument, "a name is 1 to {} letters, digits or any of . _ @ -",
               kNameBytesMax);
}

Result<std::vector<std::string>> PrefixesIn(const Json& line, const char* right) {
  const Json prefixes = line.value(right, Json::array());
  if (!prefixes.is_array() || !std::ranges::all_of(prefixes, &Json::is_string)) {
    return Error(Code::kInvalidArgument, R"("{}" must be a list of prefixes)", right);
  }
  return prefixes.get<std::vector<std::string>>();
}

std::string TextIn(const Json& line, const char* field) {
  const auto found = line.find(field);
  return found != line.end() && found->is_string() ? found->get<std::string>() : "";
}

// One write, so that two who append at once both land whole.
Status AppendLine(const Path& file, const std::string& line) {
  const int descriptor = open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
  errno = descriptor < 0 ? errno : ENOSPC;  // Which is what a short write means.
  const bool written = descriptor >= 0 &&
                       write(descriptor, line.data(), line.size()) == std::ssize(line) &&
                       fsync(descriptor) == 0;
  const std::error_code cause(errno, std::generic_category());
  if (descriptor >= 0) close(descriptor);
  if (written) return {};
  return Error(Code::kIoError, "could not write {}: {}", Quote(file.native()), cause.message());
}

}  // namespace

TokenHash HashOf(std::string_view token) {
  TokenHash hash{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), hash.data());
  return hash;
}

Result<Tokens::Entry> Tokens::ParseLine(std::string_view line) {
  if (line.find('\0') != std::string_view::npos) {
    return Error(Code::kInvalidArgument, "it has zero bytes; save the file as UTF-8");
  }
  std::size_t fields = 0;
  const auto count = [&fields](int depth, Json::parse_event_t event, const Json& /*value*/) {
    if (depth == 1 && event == Json::parse_event_t::key) ++fields;
    return true;
  };
  const Json json = Json::parse(line, count, false);
  if (!json.is_object()) return Error(Code::kInvalidArgument, "it is not a JSON object");
  if (fields != json.size()) return Error(Code::kInvalidArgument, "it has a field twice");
  constexpr std::array kFields = {"name", "sha256", "read", "write", "admin"};
  const auto present = [&json](const char* field) { return json.contains(field); };
  if (std::cmp_not_equal(std::ranges::count_if(kFields, present), json.size())) {
    return Error(Code::kInvalidArgument, "it has a field other than {}", fmt::join(kFields, ", "));
  }

  std::string name = TextIn(json, "name");
  BATON_TRY(CheckName(name));
  const Result<TokenHash> hash = HashFromHex(TextIn(json, "sha256"));
  BATON_TRY(hash);
  auto read = PrefixesIn(json, "read");
  const auto write = PrefixesIn(json, "write");
  const auto admin = PrefixesIn(json, "admin");
  BATON_TRY(read);
  BATON_TRY(write);
  BATON_TRY(admin);
  read->insert(read->end(), write->begin(), write->end());
  read->insert(read->end(), admin->begin(), admin->end());
  return Entry{*hash, {std::move(name), KeySet(*read), KeySet(*write), KeySet(*admin)}};
}

Status Tokens::AddLines(std::string_view text) {
  required_ = true;
  Status first_failure;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);  // A byte order mark.
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
    const std::size_t first = line.find_first_not_of(" \t");
    if (first == std::string_view::npos || line[first] == '#') continue;

    Result<Entry> entry = ParseLine(line);
    if (entry.ok() && entry->hash == HashOf("")) {
      entry = Error(Code::kInvalidArgument, "its hash is that of an empty token");
    } else if (entry.ok() && Find(entry->hash) != nullptr) {
      entry = Error(Code::kInvalidArgument, "an earlier line has the same hash");
    }
    if (entry.ok()) {
      entries_.push_back(*std::move(entry));
    } else if (first_failure.ok()) {
      first_failure =
          Error(Code::kInvalidArgument, "line {}: {}", number, entry.status().message());
    }
  }
  return first_failure;
}

Result<Tokens> Tokens::Load(const Path& file) {
  const Result<std::string> text = FileSystem::Posix().Read(file);
  BATON_TRY(text);
  Tokens tokens;
  const Status added = tokens.AddLines(*text);
  if (added.ok()) return tokens;
  return Error(Code::kInvalidArgument, "could not use the token file {}: {}", Quote(file.native()),
               added.message());
}

Tokens Tokens::LoadValidEntries(const Path& file) {
  const Result<std::string> text = FileSystem::Posix().Read(file);
  Tokens tokens;
  (void)tokens.AddLines(text.ok() ? *text : "");
  return tokens;
}

const Principal* Tokens::Find(const TokenHash& hash) const {
  const Principal* found = required_ ? nullptr : &Principal::Anyone();
  for (const Entry& entry : entries_) {
    if (CRYPTO_memcmp(entry.hash.data(), hash.data(), hash.size()) == 0) found = &entry.principal;
  }
  return found;
}

Result<std::string> IssueToken(const Grant& grant, const Path& file) {
  BATON_TRY(CheckName(grant.name));
  if (grant.read.empty() && grant.write.empty() && grant.admin.empty()) {
    return Error(Code::kInvalidArgument,
                 "a token needs --read, --write or --admin, with a prefix or '' for all keys");
  }
  TokenHash random{};
  if (RAND_bytes(random.data(), random.size()) != 1) {
    return Error(Code::kIoError, "the system gave no random bytes");
  }
  std::string token = "baton_" + Hex(random);

  Json line = {{"name", grant.name}, {"sha256", Hex(HashOf(token))}};
  for (const auto& [right, prefixes] :
       {std::pair("read", &grant.read), {"write", &grant.write}, {"admin", &grant.admin}}) {
    if (!std::ranges::all_of(*prefixes, IsUtf8)) {
      return Error(Code::kInvalidArgument, "a prefix in a token file must be UTF-8");
    }
    if (!prefixes->empty()) line[right] = *prefixes;
  }
  const Result<std::string> before = FileSystem::Posix().Read(file);
  const bool open_line = before.ok() && !before->empty() && !before->ends_with('\n');
  BATON_TRY(AppendLine(file, (open_line ? "\n" : "") + line.dump() + "\n"));
  return token;
}

}  // namespace baton::server
