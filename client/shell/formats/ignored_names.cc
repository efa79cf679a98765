#include "client/shell/formats/ignored_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"

namespace baton::shell {

void IgnoredNames::Add(std::string_view name) {
  constexpr std::size_t kNamesMax = 8;
  if (more_ || std::ranges::find(names_, name) != names_.end()) return;
  more_ = names_.size() == kNamesMax;
  if (!more_) names_.emplace_back(name);
}

void IgnoredNames::AppendNote(std::string_view noun, std::vector<std::string>& notes) const {
  if (names_.empty()) return;
  std::string list;
  for (const std::string& name : names_) list += (list.empty() ? "" : ", ") + QuoteBriefly(name);
  notes.push_back(fmt::format("ignored the {}{} {}{}", noun, names_.size() == 1 ? "" : "s", list,
                              more_ ? " and more" : ""));
}

}  // namespace baton::shell
