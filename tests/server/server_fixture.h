#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tests/system/files.h"
#include "tests/system/system_test.h"

namespace baton {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

inline std::filesystem::path InProject(const char* path) {
  return std::filesystem::path(BATON_TESTS_DIR).parent_path() / path;
}

// A server that each test starts with settings of its own, from a file that it can then change.
class ServerTest : public testing::Test {
 protected:
  // `settings` are lines of the config file. HTTP is always on.
  void Start(const std::string& settings = "");
  // Gives the line that the server logs for it.
  std::string Reload(const std::optional<std::string>& settings = std::nullopt);

  std::unique_ptr<client::Client> Connect(client::Security security = {}) const;

  struct HttpReply {
    int status = 0;
    std::string body;
  };
  HttpReply Http(const std::string& path, const std::string& method = "GET") const;
  // `name` has its labels, if any. -1 if there is no such sample.
  double Metric(const std::string& name) const;
  [[nodiscard]] bool Logs(const std::string& text) const;  // Now or soon.
  std::string http_address() const;
  // That resident memory has never passed 1.2 times `limit`. Most of that is a sanitizer's own if
  // there is one, so then only what the server has allocated now is held to it.
  void ExpectResidentWithin(std::uint64_t limit) const;

  std::string PathOf(const std::string& name) const { return files_.path() / name; }
  // Through `baton-server token`, into PathOf("tokens").
  std::string IssueToken(const std::string& name, const Strings& rights) const;
  std::string TokensSetting() const { return "tokens = \"" + PathOf("tokens") + "\"\n"; }

  // What the server says as it refuses to start with these flags.
  std::string Refusal(const Strings& flags, const Strings& environment = {}) const;

  TempDir files_;
  std::optional<ServerProcess> server_;
};

}  // namespace baton
