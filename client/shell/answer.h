#pragma once

// What a command gives, before it is put in words for people or for programs.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "baton/admin.h"
#include "baton/call.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "baton/types.h"
#include "client/shell/command.h"
#include "client/shell/readable.h"
#include "client/shell/top/interval.h"

namespace baton::shell {

struct Done {};
struct Queued {};  // In a batch, until its commit.
struct Quit {};

struct Timing {
  bool on = false;
};

struct Items {
  std::vector<Item> items;
  bool keys_only = false;
  Position version = 0;  // Where to watch from. 0 if the scan took locks.
  // As text, a long scan is printed in parts.
  std::uint64_t printed_before = 0;
  bool more = false;
};

// What `mget` found, for each of its keys.
struct Found {
  std::vector<std::string> keys;
  Entries entries;
};

// A put whose key the commit has completed.
struct Appended {
  std::string key;
  Commit commit;
};

// A value that went to a file.
struct Saved {
  std::uint64_t bytes = 0;
  Position version = 0;
  Lifetime lifetime;
  Metadata metadata;
};

// An export or a backup.
struct Exported {
  std::uint64_t keys = 0;
  std::uint64_t bytes = 0;
  Position version = 0;
  std::vector<std::string> notes;  // On what an import of the file would not bring back.
};

struct Imported {
  bool check_only = false;
  std::uint64_t rows = 0;
  std::uint64_t written = 0;
  std::uint64_t kept = 0;
  std::uint64_t expired = 0;  // Rows left out because their lifetime was over.
  std::uint64_t leased = 0;   // Rows left out because their key belonged to a lease.
  std::uint64_t batches = 0;
  std::vector<std::string> notes;
  Status failure;  // Unlike that of other commands, it leaves something written.
  std::uint64_t resume_line = 0;
};

// One event of a watch.
struct Watched {
  KeyEvent event;
  std::uint64_t history = 0;  // To resume with, after the event's version.
  bool with_previous = false;
};

// What `history` found. As text, a long list is printed in parts.
struct PastChanges {
  std::vector<KeyEvent> events;
};

// A lease that has just been given its full time.
struct Leased {
  LeaseId id = 0;
  std::chrono::milliseconds ttl{0};
  bool renewed = false;
};

struct Compacted {
  Position floor = 0;
};

// Its events have been printed as they came.
struct WatchEnded {
  // The words that resume it.
  std::string Clause() const {
    return "after " + std::to_string(version) +
           (history == 0 ? "" : " history " + std::to_string(history));
  }

  Position version = 0;
  std::uint64_t history = 0;
};

struct TopEnded {};

struct BatchResult {
  std::vector<Verb> verbs;  // One for each of `result.results`.
  OneShotResult result;
};

using Help = std::vector<Syntax>;

using Answer =
    std::variant<Done, Queued, Quit, Timing, std::optional<Entry>, Commit, client::Sum, Items,
                 Tally, BatchResult, Watched, WatchEnded, Saved, Exported, Imported, Help, Interval,
                 TopEnded, client::ServerStatus, client::LockListing, client::TransactionListing,
                 std::vector<client::WaitTotals>, PastChanges, Leased, LeaseInfo,
                 std::vector<LeaseInfo>, Compacted, client::ClusterListing, Found, Appended, Usage,
                 std::optional<StoredId>>;

template <typename T>
Result<Answer> AsAnswer(Result<T> result) {
  if (!result.ok()) return result.status();
  return Answer(*std::move(result));
}

inline Result<Answer> AsAnswer(const Status& status) {
  if (!status.ok()) return status;
  return Answer(Done());
}

constexpr std::string_view NameOf(KeyEvent::Kind kind) {
  if (kind == KeyEvent::Kind::kPut) return "put";
  return kind == KeyEvent::Kind::kDelete ? "delete" : "expire";
}

inline PrefixUsage TotalOf(const Usage& usage) {
  PrefixUsage total = usage.unlisted;
  for (const PrefixUsage& row : usage.prefixes) {
    total.keys += row.keys;
    total.bytes += row.bytes;
    total.memory_bytes += row.memory_bytes;
  }
  return total;
}

// OK unless the command failed, wholly or in part.
inline const Status& FailureOf(const Result<Answer>& answer) {
  const Imported* const imported = answer.ok() ? std::get_if<Imported>(&*answer) : nullptr;
  return imported != nullptr ? imported->failure : answer.status();
}

// Whether it is the proper end of a command that prints until it is stopped.
inline bool EndsFeed(const Result<Answer>& answer) {
  return answer.ok() &&
         (std::holds_alternative<WatchEnded>(*answer) || std::holds_alternative<TopEnded>(*answer));
}

// Whole lines. Keys and values are spelled so that they can be pasted back.
struct Text {
  std::string body;
  std::string remarks;  // For standard error, so that a script can take the body as it is.
};

// `aligned` is for a terminal.
Text ToText(const Answer& answer, bool aligned);
std::string ToText(const Status& failure);

// Exactly one line.
std::string ToJson(const Result<Answer>& answer, std::optional<Elapsed> elapsed);

}  // namespace baton::shell
