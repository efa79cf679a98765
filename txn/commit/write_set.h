#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/recycler.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/commit/versioned_puts.h"
#include "txn/commit/write.h"

namespace baton {

// A transaction's writes, private until it commits, with its savepoints.
//
// A savepoint is a place in an undo log, so making one and writing under one cost the same however
// many there are.
//
// Threads: one at a time.
class WriteSet {
 public:
  // All that the transaction has written to one key.
  struct Buffered {
    Buffered() {}  // NOLINT(modernize-use-equals-default): with that, the map would zero it first.

    // Evaluates them all, and gives the version of the last. Only once.
    Result<std::unique_ptr<Version>> Evaluate(std::string_view key, const Version& stored);

    KeyWrite write;
    // Updates that a later put or delete has replaced. Their sums must still be within bounds.
    std::vector<KeyWrite> superseded;
  };

  using Entries = RecycledMap<RecycledString, Buffered>;

  // Buffers a put, delete, add or expire. `overwrites` is as for Version::Make.
  void Add(const Operation& operation, const Clock& clock, bool overwrites = false);

  // Buffers a put that appends the version. No read sees it, so it is not among the entries.
  const VersionedPuts::Put& AddVersioned(const Operation& put, const Clock& clock);

  void Clear();  // Savepoints too.

  const KeyWrite* Find(std::string_view key) const;
  const Entries& entries() const { return entries_; }
  Entries& entries() { return entries_; }
  VersionedPuts& versioned() { return versioned_; }
  std::size_t size() const { return entries_.size() + versioned_.size(); }
  bool empty() const { return size() == 0; }

  // Of keys and values, and of what savepoints keep.
  std::uint64_t bytes() const { return bytes_; }
  // Whether it has been given a put or an add, which may make the data grow.
  bool stores() const { return stores_; }

  // `locks` is how many the transaction holds, and is what RollBackTo returns.
  void Savepoint(std::string name, std::size_t locks);
  std::optional<std::size_t> RollBackTo(std::string_view name);
  bool has_savepoints() const { return !savepoints_.empty(); }

 private:
  struct Undo {
    enum class Kind : std::uint8_t { kCreated, kUpdated, kReplaced, kSuperseded };

    Entries::iterator entry;
    Kind kind;
    std::unique_ptr<Version> replaced;
  };

  struct SavedState {
    std::string name;
    std::size_t undo_size;
    std::size_t versioned_size;
    std::uint64_t bytes;
    std::size_t locks;
  };

  Entries entries_;
  VersionedPuts versioned_;
  std::uint64_t bytes_ = 0;
  bool stores_ = false;
  std::vector<Undo> undo_;
  std::vector<SavedState> savepoints_;
};

}  // namespace baton
