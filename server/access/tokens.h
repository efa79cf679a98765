#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_system.h"
#include "baton/status.h"
#include "server/access/principal.h"

namespace baton::server {

// A token is 256 random bits, so a plain hash is as hard to undo as a slow and salted one.
using TokenHash = std::array<unsigned char, 32>;
TokenHash HashOf(std::string_view token);

// A line of the token file, but for its hash.
struct Grant {
  std::string name;
  std::vector<std::string> read;
  std::vector<std::string> write;
  std::vector<std::string> admin;
};

// The tokens that a server accepts. Immutable.
class Tokens {
 public:
  // Lets everybody in, as Principal::Anyone.
  Tokens() = default;

  // No error repeats what the file says, which may be a token pasted there by mistake. A file
  // without tokens lets nobody in.
  static Result<Tokens> Load(const Path& file);
  // Loads the lines that can be read, and skips whatever is wrong with the file.
  static Tokens LoadValidEntries(const Path& file);

  // Null if unknown. The time taken depends only on how many tokens there are.
  const Principal* Find(const TokenHash& hash) const;

  bool required() const { return required_; }
  std::size_t size() const { return entries_.size(); }
  bool operator==(const Tokens&) const = default;

 private:
  struct Entry {
    TokenHash hash;
    Principal principal;

    bool operator==(const Entry&) const = default;
  };

  // Adds the valid lines, and returns the error of the first that is not.
  Status AddLines(std::string_view text);
  static Result<Entry> ParseLine(std::string_view line);

  bool required_ = false;
  std::vector<Entry> entries_;
};

// Makes a token, adds its hash to the file, which is made if missing, and returns it.
Result<std::string> IssueToken(const Grant& grant, const Path& file);

}  // namespace baton::server
