#pragma once

// What one workload process saw, as a file of JSON lines: parts of histories, and then an ending.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "baton/status.h"
#include "tests/checker/history.h"

namespace baton::stress {

struct Ending {
  std::int64_t transfers = 0;
  std::int64_t doubts_committed = 0;
  std::int64_t doubts_not_committed = 0;
  std::string failure;  // Empty if it saw nothing wrong.
};

struct Journal {
  std::string name;
  std::map<std::string, history::History> rounds;  // By the prefix of their keys.
  std::optional<Ending> ending;                    // None if the process died or still runs.
};

Result<std::vector<Journal>> ReadJournals(const std::filesystem::path& directory);

// Threads: any method, from any thread.
class JournalWriter {
 public:
  // Takes the lowest number that no process has taken in `directory`.
  static Result<std::unique_ptr<JournalWriter>> Create(const std::filesystem::path& directory);
  JournalWriter(int number, std::filesystem::path path);

  int number() const { return number_; }

  Status Add(const std::string& round, const history::History& attempts);
  Status End(const Ending& ending);

 private:
  Status WriteLine(const std::string& line);

  const int number_;
  const std::filesystem::path path_;
  std::mutex mutex_;
  std::ofstream file_;
};

}  // namespace baton::stress
