#pragma once

// What a put, delete, add or expire does to a key. Every write is evaluated here, whoever makes it.
//
// A one-shot holds the key's lock, so it evaluates each write at once. A transaction collects its
// writes in a WriteSet, and evaluates them under the lock when it commits.

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/common/entry_view.h"

namespace baton {

// An add or an expire: its result depends on what the key holds, so it waits for the key's lock.
struct DeferredUpdate {
  bool adds;
  std::int64_t delta;
  std::int64_t min;  // Of the sum.
  std::int64_t max;
  UnixMillis expires_at;  // For an add, only if it creates the counter.
};

// The version that a put or a delete writes, and null for any other write. `overwrites` is as for
// Version::Make.
std::unique_ptr<Version> ReplacementOf(const Operation& write, const Clock& clock, bool overwrites);
// For an add or an expire.
DeferredUpdate UpdateOf(const Operation& write, const Clock& clock);

// One or more writes to a key: perhaps a put or a delete, and then any number of deferred updates.
//
// Threads: one at a time, except where noted.
class KeyWrite {
 public:
  KeyWrite() = default;

  // Conditions other than an add's bounds are left to CheckCondition.
  KeyWrite(const Operation& operation, const Clock& clock, bool overwrites);

  // The version to install, given what the key holds. It checks each update's bounds in turn.
  Result<std::unique_ptr<Version>> Evaluate(std::string_view key, const Version& current) &&;
  // Only whether that would succeed. It copies no value.
  Status Check(std::string_view key, const Version& current) const;

  // What a read sees before the commit. It checks no bounds, and takes the same time however many
  // updates there are. A sum is spelled into `scratch`.
  Result<std::optional<EntryView>> Preview(std::string_view key, const Version* stored,
                                           std::string& scratch) const;

  // Whether the key exists afterwards.
  bool LeavesKey(bool existed) const {
    return net().first_add != Net::kNone || (replacement_ ? replacement_->present() : existed);
  }
  // Whether it deletes or delays the key, so that the transaction has no use for it as a job. Safe
  // on several threads at once.
  bool Withholds() const {
    if (!replacement_) return false;
    return replacement_->present() ? replacement_->time_of(Version::Timer::kDelay) != 0
                                   : updates_.empty();
  }

  // What the put or delete writes. Null if the updates apply to what is stored.
  const Version* replacement() const { return replacement_.get(); }
  std::span<const DeferredUpdate> updates() const { return updates_; }

  void PushUpdate(const DeferredUpdate& update) { updates_.push_back(update); }
  void PopUpdate();
  // For one without updates. Gives the replacement that it had.
  std::unique_ptr<Version> ExchangeReplacement(std::unique_ptr<Version> replacement) {
    return std::exchange(replacement_, std::move(replacement));
  }

 private:
  // What the updates up to one come to: the first add, the sum of all, and the last expire.
  struct Net {
    static constexpr std::uint32_t kNone = UINT32_MAX;

    __int128 delta = 0;
    std::uint32_t first_add = kNone;
    std::uint32_t last_expire = kNone;
  };

  Net net() const;
  // What the updates apply to.
  std::optional<EntryView> BaseOf(const Version* stored) const {
    return ViewOf(replacement_ ? replacement_.get() : stored);
  }

  std::unique_ptr<Version> replacement_;
  absl::InlinedVector<DeferredUpdate, 1> updates_;
  // Of the first updates. Only a read needs them, so they are kept out of line and made on demand.
  mutable std::unique_ptr<std::vector<Net>> nets_;
};

// Whether it is a put that leaves part of what its key holds. Only a one-shot can have one.
inline bool Keeps(const Operation& write) {
  return write.kind == Operation::Kind::kPut && (write.keep_value || write.keep_lifetime);
}
std::unique_ptr<Version> PutKeeping(const Operation& put, const EntryView& entry,
                                    const Clock& clock);

// Tests a write's `if_absent` and `if_version`, and that one which needs its key to exist has it.
Status CheckCondition(const Operation& write, std::string_view key,
                      const std::optional<EntryView>& entry);

// A value as a number. An absent key counts as 0.
Result<std::int64_t> CounterOf(std::string_view key, const std::optional<EntryView>& entry);

}  // namespace baton
