#include "base/edit_distance.h"

#include <algorithm>
#include <cctype>
#include <vector>

namespace baton {

std::optional<std::size_t> EditDistance(std::string_view word, std::string_view keyword) {
  const std::size_t edits_max = keyword.size() < 5 ? 1 : 2;
  if (word.size() > keyword.size() + edits_max) return std::nullopt;
  const auto lower = [word](std::size_t i) {
    return static_cast<char>(std::tolower(static_cast<unsigned char>(word[i])));
  };
  // edits[i][j] is for the first i letters of the word and the first j of the keyword.
  std::vector edits(word.size() + 1, std::vector<std::size_t>(keyword.size() + 1));
  for (std::size_t i = 0; i <= word.size(); ++i) {
    for (std::size_t j = 0; j <= keyword.size(); ++j) {
      if (i == 0 || j == 0) {
        edits[i][j] = i + j;
        continue;
      }
      const std::size_t changed = lower(i - 1) == keyword[j - 1] ? 0 : 1;
      edits[i][j] =
          std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + changed});
      if (i > 1 && j > 1 && lower(i - 1) == keyword[j - 2] && lower(i - 2) == keyword[j - 1]) {
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
      }
    }
  }
  const std::size_t total = edits.back().back();
  if (total > edits_max || total >= keyword.size()) return std::nullopt;
  return total;
}

}  // namespace baton
