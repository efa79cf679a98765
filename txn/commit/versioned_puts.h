#pragma once

#include <chrono>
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
#include "txn/common/caller.h"
#include "txn/common/locked_key.h"

namespace baton {

// One commit's puts with `append_version`. Their keys exist only once the commit has its position,
// so the CommitPipeline locks them in the middle of its work, where it cannot wait.
//
// A counter would give ordered keys too, but all its writers would queue for its lock.
//
// Threads: one at a time.
class VersionedPuts {
 public:
  struct Put {
    std::string_view prefix() const { return std::string_view(stand_in).substr(0, prefix_bytes); }

    std::string stand_in;  // Its key at version 0, which is as long as at any other.
    std::size_t prefix_bytes;
    std::uint64_t earlier;  // Puts with the same prefix.
    std::unique_ptr<Version> version;
  };

  // Gives the put as it is listed.
  const Put& Add(const Operation& put, const Clock& clock);
  void Truncate(std::size_t size);

  const std::vector<Put>& puts() const { return puts_; }
  std::size_t size() const { return puts_.size(); }
  bool empty() const { return puts_.empty(); }

  // Locks their keys, and hands over their versions. Fails with LOCK_BUSY, and names the key, if
  // one is locked, exists, or has been written by a later commit.
  Result<std::vector<LockedKey>> LockAt(Position commit, const LateLock& lock);
  // Takes the versions back, to try another position.
  void TakeBack(std::vector<LockedKey>& keys);

 private:
  std::vector<Put> puts_;
  std::map<std::string, std::uint64_t, std::less<>> counts_;  // By prefix.
};

// LOCK_BUSY, for a key that cannot be had at this position. No client is ever told it.
Status VersionedKeyIsBusy(std::string_view key);

// Bounds the tries for a key that is known only late. Each may fail without waiting for any lock,
// so no limit on such a wait would end them.
class LateKeyRetries {
 public:
  LateKeyRetries(const Caller& caller, std::chrono::milliseconds timeout, const Clock& clock)
      : caller_(caller), timeout_(timeout), clock_(clock) {}

  // After a failed try. Fails with LOCK_TIMEOUT or ABORTED if there is to be no other.
  Status Check(const std::string& busy_key);

 private:
  const Caller& caller_;
  const std::chrono::milliseconds timeout_;
  const Clock& clock_;
  std::optional<Instant> give_up_at_;
};

// A one-shot's answer is made, and perhaps stored, before the commit has its version. So it has a
// stand-in for the key, which the second replaces. That leaves every other key as it is.
std::string UnresolvedKeyOf(const VersionedPuts::Put& put);
void ResolveVersionedKey(std::string& key, Position commit);

}  // namespace baton
