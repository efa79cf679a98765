#pragma once

// Judges a finished run, by its journals and by what the server holds now.

#include <cstdint>
#include <string>
#include <vector>

#include "baton/client.h"
#include "tests/cluster/journal.h"

namespace baton::stress {

struct Verdict {
  std::vector<std::string> problems;
  std::int64_t rounds = 0;
  std::int64_t shared_rounds = 0;  // In which several processes took part.
  std::int64_t attempts = 0;
  std::int64_t commits = 0;
  Ending totals;
};

// `crashes` says that the server may have been killed. Fails if it cannot be asked.
Result<Verdict> Judge(std::vector<Journal> journals, client::Client& client, bool crashes);

}  // namespace baton::stress
