#include "client/shell/terminal/wait_note.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/quote.h"

namespace baton::shell {
namespace {

constexpr std::chrono::milliseconds kPatience{250};

// Nothing if no such wait is listed.
Result<std::optional<std::string>> DescribeWait(client::Admin admin,
                                                const WaitNote::MayLock& may_lock) {
  const client::CallOptions briefly{.timeout = std::chrono::seconds(1)};
  const Result<client::LockListing> listing = admin.Locks(briefly);
  BATON_TRY(listing);
  const Result<client::TransactionListing> open = admin.Transactions(briefly);
  BATON_TRY(open);

  std::optional<std::string> note;
  for (const client::LockListing::Lock& lock : listing->locks) {
    if (lock.queue_length == 0 || !may_lock(lock.key)) continue;
    const auto holder =
        std::ranges::find(open->transactions, lock.holder, &client::TransactionListing::Open::id);
    const bool listed = holder != open->transactions.end();
    note =
        fmt::format("(waiting for the lock on {}, held by {}", QuoteBriefly(lock.key),
                    lock.holder == 0 ? "a one-shot" : fmt::format("transaction {}", lock.holder));
    if (listed && !holder->client.empty()) *note += " of " + QuoteBriefly(holder->client);
    *note += "; Ctrl-C gives up)\n";
    // A holder that itself waits may be this very transaction, so look on for one that does not.
    if (!listed || holder->state != "waiting") break;
  }
  return note;
}

}  // namespace

WaitNote::WaitNote(client::Client& client, MayLock may_lock)
    : thread_([&client, may_lock = std::move(may_lock)](const std::stop_token& done) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any sleep;
        while (!sleep.wait_for(lock, done, kPatience, [&done] { return done.stop_requested(); })) {
          const auto note = DescribeWait(client.admin(), may_lock);
          if (note.status().code() == Code::kPermissionDenied) return;
          if (!note.ok() || !*note) continue;
          if (!done.stop_requested()) std::cerr << **note;
          return;
        }
      }) {}

WaitNote::MayLock LockForecast::Foresee(const Command& command, bool open) {
  if (!open) named_.clear();
  wanted_.clear();
  std::vector<KeyRange>& writes = open ? named_ : wanted_;
  switch (command.verb) {
    case Verb::kGet:
      if (command.locking == Locking::kWait) wanted_ = {KeyRange::Only(command.operation.key)};
      if (open) named_.push_back(KeyRange::Only(command.operation.key));  // A batch locks it.
      break;
    case Verb::kScan:
      if (command.scan.locking == Locking::kWait) wanted_ = {command.scan.range};
      break;
    case Verb::kPut:
    case Verb::kDelete:
    case Verb::kAdd:
    case Verb::kExpire:
      writes.push_back(command.suffix_counter || command.operation.append_version
                           ? KeyRange::Prefix(command.operation.key)
                           : KeyRange::Only(command.operation.key));
      break;
    case Verb::kClear:
      writes.push_back(command.scan.range);
      break;
    case Verb::kBegin:
      for (const std::string& key : command.begin.lock_keys) wanted_.push_back(KeyRange::Only(key));
      break;
    case Verb::kCommit:
      wanted_ = std::exchange(named_, {});
      break;
    default:
      break;
  }
  if (wanted_.empty()) return nullptr;
  return [this](std::string_view key) {
    return std::ranges::any_of(wanted_, [key](const auto& range) { return range.Contains(key); });
  };
}

}  // namespace baton::shell
