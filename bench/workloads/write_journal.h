#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <string>

#include "base/clock.h"
#include "baton/status.h"
#include "baton/types.h"
#include "bench/table.h"

namespace baton::bench {

// What was put in a table and when, to judge reads of the past by. Writes are numbered from 0 and
// take the rows in turn. Each value holds its write's number, and a row starts with the filler.
//
// Threads: any method, from any thread.
class WriteJournal {
 public:
  explicit WriteJournal(Table table) : table_(table) {}

  Table::Key KeyOf(std::uint64_t number) const { return table_.At(number % table_.rows()); }
  static std::string ValueOf(std::uint64_t number);

  // Gives the number of a write that is about to be sent.
  std::uint64_t Begin(Instant now);
  void Acknowledge(std::uint64_t number, Position version, Instant now);

  // Fails if `row` cannot have held `entry` at any moment from `earliest` to `latest`. Otherwise
  // gives whether the row's next write has replaced it by now.
  Result<bool> Judge(std::uint32_t row, const Entry& entry, Instant earliest, Instant latest) const;

 private:
  struct Write {
    Instant sent;
    Instant acknowledged;
    Position version = 0;  // 0 until it is acknowledged.
  };

  // Null if it is yet to begin, or forgotten.
  const Write* Find(std::uint64_t number) const;

  const Table table_;
  mutable std::mutex mutex_;
  std::deque<Write> writes_;
  std::uint64_t forgotten_ = 0;  // The number of the first in `writes_`.
};

}  // namespace baton::bench
