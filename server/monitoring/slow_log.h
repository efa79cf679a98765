#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "base/clock.h"
#include "baton/status.h"

namespace baton::server {

// Logs slow transactions, but only the first few of each second: when one is slow, all behind it
// are. It shows a failure's code and not its message, which may quote a value.
//
// Threads: one worker's.
class SlowLog {
 public:
  struct Client {
    std::string_view peer;
    std::string_view principal;
    std::string_view label;
  };

  struct Entry {
    std::string_view kind;
    std::chrono::nanoseconds took;
    Status outcome;
    bool rolled_back = false;
    std::uint64_t id = 0;
    std::string_view key;  // For when the outcome names none.
  };

  void Report(const Client& client, const Entry& entry, Instant now);

 private:
  Instant second_began_;
  int logged_ = 0;
  std::uint64_t left_out_ = 0;
};

}  // namespace baton::server
