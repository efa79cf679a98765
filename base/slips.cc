#include "base/slips.h"

#include <algorithm>
#include <cctype>
#include <vector>

namespace baton {

std::optional<std::size_t> CountSlips(std::string_view word, std::string_view keyword) {
  const std::size_t slips_max = keyword.size() < 5 ? 1 : 2;
  if (word.size() > keyword.size() + slips_max) return std::nullopt;
  const auto lower = [word](std::size_t i) {
    return static_cast<char>(std::tolower(static_cast<unsigned char>(word[i])));
  };
  // slips[i][j] is for the first i letters of the word and the first j of the keyword.
  std::vector slips(word.size() + 1, std::vector<std::size_t>(keyword.size() + 1));
  for (std::size_t i = 0; i <= word.size(); ++i) {
    for (std::size_t j = 0; j <= keyword.size(); ++j) {
      if (i == 0 || j == 0) {
        slips[i][j] = i + j;
        continue;
      }
      const std::size_t changed = lower(i - 1) == keyword[j - 1] ? 0 : 1;
      slips[i][j] =
          std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1, slips[i - 1][j - 1] + changed});
      if (i > 1 && j > 1 && lower(i - 1) == keyword[j - 2] && lower(i - 2) == keyword[j - 1]) {
        slips[i][j] = std::min(slips[i][j], slips[i - 2][j - 2] + 1);
      }
    }
  }
  const std::size_t total = slips.back().back();
  if (total > slips_max || total >= keyword.size()) return std::nullopt;
  return total;
}

}  // namespace baton
