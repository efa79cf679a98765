#pragma once

// The keys that workloads use, and reading and writing them in bulk.

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "bench/random.h"
#include "bench/store.h"

namespace baton::bench {

// 100 bytes.
const std::string& FillerValue();

// Numbered keys of 16 bytes, such as "bench/v/00000042".
//
// Threads: any method, from any thread.
class Table {
 public:
  static constexpr std::uint32_t kRowsMax = 99'999'999;

  // Spelled on the stack for each request. That is cheaper than the cache miss of fetching one from
  // a list, and unlike that miss it does not grow with the table.
  class Key {
   public:
    Key(char table, std::uint32_t row)
        : bytes_{'b', 'e', 'n', 'c', 'h', '/', table, '/', '0', '0', '0', '0', '0', '0', '0', '0'} {
      for (std::size_t i = bytes_.size(); row != 0; row /= 10) {
        bytes_[--i] = static_cast<char>('0' + row % 10);
      }
    }

    std::string_view view() const { return {bytes_.data(), bytes_.size()}; }
    std::string str() const { return std::string(view()); }

   private:
    std::array<char, 16> bytes_;
  };

  Table(char name, std::uint32_t rows) : name_(name), rows_(rows) {}

  std::uint32_t rows() const { return rows_; }
  Key At(std::uint32_t row) const { return {name_, row}; }
  Key Any(Random& random) const { return At(random.Below(rows_)); }

  KeyRange Rows(std::uint32_t first, std::uint32_t count) const {
    return {At(first).str(), At(first + count).str()};
  }
  // Leaves out the rows that an earlier, larger run left behind.
  KeyRange All() const { return Rows(0, rows_); }

  // Gives every row `value`.
  Task<Status> Fill(Session& session, std::string value) const;

  // Gives every row the filler value, unless an earlier run has `loaded` them.
  Task<Status> Provide(Session& session, bool loaded) const;

  // Of the rows as counters, at one snapshot.
  Task<Result<std::int64_t>> Sum(Session& session) const;

 private:
  char name_;
  std::uint32_t rows_;
};

// Fails unless a read of `key` succeeded and found something.
Status CheckPresent(std::string_view key, const Found& found);
// The counter that a read of `key` found.
Result<std::int64_t> CounterIn(std::string_view key, const Found& found);

// Gets `key`, and puts it back with a different value of the same size.
Task<Status> Rewrite(Attempt& attempt, Table::Key key);

using Visitor = std::function<Status(const Item&)>;

// Shows `visit` every item in `range`, a page at a time.
Task<Status> Walk(Attempt& attempt, KeyRange range, const Visitor& visit);
// The same in a transaction of its own, which cannot conflict.
Task<Status> Walk(Session& session, KeyRange range, const Visitor& visit);

}  // namespace baton::bench
