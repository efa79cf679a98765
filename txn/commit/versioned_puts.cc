#include "txn/commit/versioned_puts.h"

#include <algorithm>
#include <charconv>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/key_suffix.h"
#include "base/quote.h"
#include "txn/commit/write.h"

namespace baton {
namespace {

// Ends a stand-in. The only other keys in an answer end in a counter, which is less.
constexpr std::string_view kUnresolved = "99999999999999999999";
static_assert(kUnresolved.size() == kSuffixDigits);

}  // namespace

const VersionedPuts::Put& VersionedPuts::Add(const Operation& put, const Clock& clock) {
  const std::uint64_t earlier = counts_[put.key]++;
  puts_.push_back({VersionedKey(put.key, 0, earlier), put.key.size(), earlier,
                   ReplacementOf(put, clock, false)});
  return puts_.back();
}

void VersionedPuts::Truncate(std::size_t size) {
  for (; puts_.size() > size; puts_.pop_back()) {
    const auto count = counts_.find(puts_.back().prefix());
    if (--count->second == 0) counts_.erase(count);
  }
  if (puts_.empty()) puts_ = std::vector<Put>();
}

Result<std::vector<LockedKey>> VersionedPuts::LockAt(Position commit, const LateLock& lock) {
  std::vector<LockedKey> keys;
  keys.reserve(puts_.size());
  for (Put& put : puts_) {
    const std::string key = VersionedKey(put.prefix(), commit, put.earlier);
    Record* const record = lock(key);
    if (record == nullptr || record->newest().present() || record->newest().commit > commit) {
      TakeBack(keys);
      return VersionedKeyIsBusy(key);
    }
    keys.push_back({record, std::move(put.version), /*is_put=*/true});
  }
  return keys;
}

void VersionedPuts::TakeBack(std::vector<LockedKey>& keys) {
  for (std::size_t i = 0; i < keys.size(); ++i) puts_[i].version = std::move(keys[i].written);
}

Status VersionedKeyIsBusy(std::string_view key) {
  return {Code::kLockBusy, "", {.keys = {std::string(key)}}};
}

Status LateKeyRetries::Check(const std::string& busy_key) {
  if (caller_.stop.stop_requested()) return Error(Code::kAborted, "the request was cancelled");
  const Instant now = clock_.Now();
  if (!give_up_at_) give_up_at_ = std::min(caller_.deadline, now + timeout_);
  if (now < *give_up_at_) return {};
  return {Code::kLockTimeout,
          fmt::format("timed out, since each key that it tried was in use; the last was {}",
                      QuoteBriefly(busy_key)),
          {.keys = {busy_key}}};
}

std::string UnresolvedKeyOf(const VersionedPuts::Put& put) {
  return fmt::format("{}{}{}", put.prefix(), KeySuffix(put.earlier), kUnresolved);
}

void ResolveVersionedKey(std::string& key, Position commit) {
  if (!key.ends_with(kUnresolved) || key.size() < 2 * kSuffixDigits) return;
  const std::size_t prefix_bytes = key.size() - 2 * kSuffixDigits;
  std::uint64_t earlier = 0;
  std::from_chars(&key[prefix_bytes], &key[prefix_bytes + kSuffixDigits], earlier);
  key = VersionedKey(std::string_view(key).substr(0, prefix_bytes), commit, earlier);
}

}  // namespace baton
