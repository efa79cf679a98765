// What a transaction that has lost locks in its next try, so that it is sure to finish.
//
// At first that is little, since a lock makes others wait: what it lost on, and the keys that it
// is likeliest to lose on next. If that has not been enough, it is all that it read.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "txn/engine.h"
#include "txn/lock/retry_token.h"
#include "txn/transaction.h"

namespace baton {
namespace {

constexpr std::size_t kRetryKeysMax = 1024;
constexpr int kLossesBeforeLockingAll = 3;

// A read set merges what is added to it, and widens it until it fits these.
constexpr Limits kTokenRoom{.read_set_entries = RetryToken::kRangesMax,
                            .read_set_bytes = RetryToken::kRangeBytesMax};

}  // namespace

std::string Transaction::MakeRetryToken(const Status& cause) const {
  RetryToken token{.born = locker_.born(),
                   .keys = cause.details().keys,
                   .losses = static_cast<std::uint8_t>(std::min(losses_ + 1, UINT8_MAX))};
  // The rest of a deadlock's keys are other people's business.
  if (cause.code() == Code::kDeadlock && token.keys.size() > 1) token.keys.resize(1);

  ReadSet wanted(kTokenRoom);
  for (const KeyRange& range : lock_ranges_) wanted.Add(range, 0);
  if (cause.code() == Code::kConflict && !token.keys.empty()) {
    // The next insert into a range is of another key, so it is no use locking the last.
    const std::string& changed = token.keys.front();
    const KeyRange* const range = reads_.RangeOf(changed);
    if (range != nullptr && writes_.Find(changed) == nullptr) wanted.Add(*range, 0);
  }
  if (token.losses >= kLossesBeforeLockingAll) {
    for (const KeyRange& range : reads_.ranges()) wanted.Add(range, 0);
    for (const std::string& key : reads_.keys()) {
      if (!skipped_locks_ || writes_.Find(key) == nullptr) wanted.Add(key);
    }
  }
  token.ranges.assign(wanted.ranges().begin(), wanted.ranges().end());
  token.keys.insert(token.keys.end(), wanted.keys().begin(), wanted.keys().end());
  token.keys.insert(token.keys.end(), options_.lock_keys.begin(), options_.lock_keys.end());
  // A worker's job will be someone else's by then, and there is no sense in queueing for it.
  if (skipped_locks_) return token.Encode();

  const auto has_room = [&token] { return token.keys.size() < kRetryKeysMax; };
  for (const Record* const record : locker_.held()) {
    // A written key is locked for the commit alone, unless it was read too.
    if (has_room() && record->space() == KeySpace::kUser &&
        writes_.Find(record->key()) == nullptr) {
      token.keys.emplace_back(record->key());
    }
  }
  for (const auto& [key, write] : writes_.writes()) {
    if (has_room() && reads_.Contains(key)) token.keys.push_back(key);
  }
  return token.Encode();
}

Status Transaction::AdoptRetryToken(std::string_view bytes) {
  Result<RetryToken> token = RetryToken::Decode(bytes);
  BATON_TRY(token);
  locker_.set_born(std::min(locker_.born(), token->born));
  losses_ = token->losses;
  // A reader cannot lock what it lost on, but behind a fence it cannot lose again.
  options_.deferrable = options_.read_only;
  if (options_.read_only) return {};
  options_.lock_keys.insert(options_.lock_keys.end(), token->keys.begin(), token->keys.end());
  lock_ranges_ = std::move(token->ranges);
  return {};
}

}  // namespace baton
