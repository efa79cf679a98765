#include "server/program/environment.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/edit_distance.h"
#include "base/error.h"

namespace baton::server {
namespace {

// Those of the clients, which may share an environment with the server.
constexpr auto kOthersVariables =
    std::to_array<std::string_view>({"address", "token", "token-file", "tls", "tls-ca",
                                     "tls-server-name", "client-cert", "client-key", "history"});

}  // namespace

Result<Environment> Environment::Read(const std::vector<std::string>& names) {
  constexpr std::string_view kPrefix = "BATON_";
  constexpr std::string_view kDefaultPrefix = "BATON_DEFAULT_";
  Environment found;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string variable(text.substr(0, text.find('=')));
    if (!variable.starts_with(kPrefix) || text.size() <= variable.size() + 1) continue;
    const bool is_default = variable.starts_with(kDefaultPrefix);
    std::string name;
    for (const unsigned char c : variable.substr((is_default ? kDefaultPrefix : kPrefix).size())) {
      name += c == '_' ? '-' : static_cast<char>(std::tolower(c));
    }

    if (std::ranges::count(names, name) != 0) {
      (is_default ? found.defaults : found.settings)
          .push_back({name, std::string(text.substr(variable.size() + 1)), variable});
    } else if (std::ranges::count(kOthersVariables, name) == 0) {
      for (const std::string& meant : names) {
        if (!EditDistance(name, meant)) continue;
        return Error(Code::kInvalidArgument, "{}: no such setting; is it meant for --{}?", variable,
                     meant);
      }
      found.unknown.push_back(variable);
    }
  }
  return found;
}

}  // namespace baton::server
