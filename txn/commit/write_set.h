#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/commit/write.h"

namespace baton {

// A change to one key: replace it or not, and then amend it.
struct Change {
  // What the amendments up to one come to: the first add, the sum of all, and the last expire.
  struct Net {
    static constexpr std::uint32_t kNone = UINT32_MAX;

    __int128 delta = 0;
    std::uint32_t first_add = kNone;
    std::uint32_t last_expire = kNone;
  };

  std::unique_ptr<Version> replacement;  // Null if the amendments apply to what is stored.
  std::vector<Amendment> amendments;
  mutable std::vector<Net> nets;  // Of the first amendments. Only a read needs them, and adds more.

  // What the key holds afterwards, given what is `stored`. A sum is spelled into `scratch`. Apply
  // checks each step, and Preview takes the same time however many there are.
  Result<std::optional<EntryView>> Apply(std::string_view key, const Version* stored,
                                         std::string& scratch) const;
  Result<std::optional<EntryView>> Preview(std::string_view key, const Version* stored,
                                           std::string& scratch) const;

  Net net() const;
  // As !Leaves(true) for a change whose commit can succeed, but safe on several threads at once.
  bool Deletes() const { return replacement && !replacement->present() && amendments.empty(); }
  // Whether the key exists afterwards.
  bool Leaves(bool stored) const {
    return net().first_add != Net::kNone || (replacement ? replacement->present() : stored);
  }
};

// What a transaction will do to one key.
struct Write : Change {
  // Amendments that a later put or delete has replaced. Their lost sums must still be allowed.
  std::vector<Change> superseded;

  // The version to commit, once every amendment has been checked. Takes the replacement.
  Result<std::unique_ptr<Version>> Resolve(std::string_view key, const Version& stored);
};

// A transaction's writes, private until it commits, with its savepoints.
//
// A savepoint is a place in an undo log, so making one and writing under one cost the same however
// many there are.
//
// Threads: one at a time.
class WriteSet {
 public:
  using Writes = std::map<std::string, Write, std::less<>>;

  // Buffers a put, delete, add or expire. Conditions other than bounds are the caller's business.
  void Add(const Operation& operation, const Clock& clock);

  void Clear();  // Savepoints too.

  const Write* Find(std::string_view key) const;
  const Writes& writes() const { return writes_; }
  Writes& writes() { return writes_; }

  // Of keys and values, and of what savepoints keep.
  std::uint64_t bytes() const { return bytes_; }

  // `locks` is how many the transaction holds, and is what RollBackTo returns.
  void Savepoint(std::string name, std::size_t locks);
  std::optional<std::size_t> RollBackTo(std::string_view name);
  bool has_savepoints() const { return !savepoints_.empty(); }

 private:
  struct Undo {
    enum class Kind : std::uint8_t { kCreated, kAdded, kReplaced, kSuperseded };

    Writes::iterator write;
    Kind kind;
    std::unique_ptr<Version> replaced;
  };

  struct Mark {
    std::string name;
    std::size_t undo_size;
    std::uint64_t bytes;
    std::size_t locks;
  };

  Writes writes_;
  std::uint64_t bytes_ = 0;
  std::vector<Undo> undo_;
  std::vector<Mark> savepoints_;
};

}  // namespace baton
