#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "baton/check.h"
#include "storage/versions/row.h"

namespace baton {

// Holds the rows of one key space that is the server's own, such as that of idempotency ids.
//
// Those rows are locked, logged, checkpointed and backed up like users' keys. But no snapshot reads
// them, so a table keeps only the newest of each, in whatever form suits it.
//
// Threads: any method, from any thread. Whoever puts or erases a row holds its key's lock, unless
//          it is recovery.
class SystemTable {
 public:
  using Visitor = std::function<void(const Row&)>;

  // `expires_at` is in steady time.
  virtual void Put(std::string_view key, std::string_view value, Position commit,
                   UnixMillis expires_at) = 0;
  virtual void Erase(std::string_view key) = 0;

  // A table is copied one shard at a time, without its keys' locks.
  virtual std::size_t shard_count() const = 0;
  virtual void VisitShard(std::size_t number, const Visitor& visit) const = 0;
  virtual void VisitKey(std::string_view key, const Visitor& visit) const = 0;  // If it is stored.

  virtual std::uint64_t count() const = 0;

 protected:
  ~SystemTable() = default;
};

// The table for each stored key space but the users'.
class SystemTables {
 public:
  // In the order of their spaces' numbers. A space that is added without a table will not compile.
  explicit SystemTables(std::derived_from<SystemTable> auto&... tables) : tables_{&tables...} {
    static_assert(sizeof...(tables) == kStoredSpaceCount - 1);
  }

  SystemTable& Of(KeySpace space) const {
    const auto number = static_cast<std::size_t>(space);
    BATON_CHECK(number >= 1 && number <= tables_.size());
    return *tables_[number - 1];
  }
  std::span<const SystemTable* const> all() const { return tables_; }

 private:
  std::array<SystemTable*, kStoredSpaceCount - 1> tables_;
};

}  // namespace baton
