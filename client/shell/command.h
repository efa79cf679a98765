#pragma once

// The shell's language, as data.

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "baton/types.h"
#include "client/shell/formats/format.h"

namespace baton::shell {

enum class Verb : std::uint8_t {
  kGet,
  kMGet,
  kPut,
  kDelete,
  kAdd,
  kExpire,
  kScan,
  kCount,
  kUsage,
  kClear,
  kWatch,
  kHistory,
  kLeaseGrant,
  kLeaseRenew,
  kLeaseRevoke,
  kLeaseShow,
  kLeases,
  kBegin,
  kBatch,
  kCommit,
  kRollback,
  kSavepoint,
  kRollbackTo,
  kId,
  kPing,
  kStatus,
  kLocks,
  kTransactions,
  kWaits,
  kTop,
  kCancel,
  kCluster,
  kClusterAdd,
  kClusterRemove,
  kClusterTransfer,
  kImport,
  kExport,
  kBackup,
  kCompact,
  kTiming,
  kHelp,
  kQuit,
};

struct ImportOptions {
  ReadOptions read;
  bool keep_existing = false;
  bool check_only = false;
  std::uint64_t from_line = 1;
};

struct TopOptions {
  std::chrono::milliseconds every = std::chrono::seconds(1);
  std::uint64_t limit = 0;  // Of intervals. 0 for none.
};

struct Command {
  Verb verb = Verb::kPing;
  Operation operation;                        // Get, put, del, add and expire.
  std::optional<std::string> suffix_counter;  // Put, in a batch.
  Locking locking = Locking::kNone;           // Get.
  std::vector<std::string> keys;              // Mget.
  std::uint32_t depth = 0;                    // Usage.
  // Scan. Count, usage, clear, export and watch use its range; watch, its limit; get, count and
  // export, its `at`; and get, its `stale`.
  ScanOptions scan;
  bool batched = false;                    // Clear.
  std::optional<Position> after;           // Watch.
  std::uint64_t history = 0;               // Watch: the id that came with `after`.
  bool with_previous = false;              // Watch.
  HistoryOptions changes;                  // History.
  LeaseId lease = 0;                       // Lease renew, revoke and show.
  std::chrono::milliseconds lease_ttl{0};  // Lease grant.
  Position floor = 0;                      // Compact.
  TransactionOptions begin;
  std::string idempotency_id;  // Standalone writes, batch and id.
  IdempotencyOptions idempotency;
  std::optional<std::string> result;  // Commit.
  std::string name;                   // A savepoint's, a member's, or the topic of help.
  std::string address;                // Cluster add.
  std::uint64_t transaction = 0;      // Cancel.
  std::string file;                   // Import, export and backup; get and put, for the value.
  std::optional<Format> format;       // Import and export.
  ImportOptions import;
  TopOptions top;
  std::optional<bool> timing;  // Unset to switch.
};

struct Syntax {
  Verb verb;
  std::string_view word;
  std::string_view usage;
  std::string_view summary;
  std::string_view examples;  // Lines.
};

// Every command, in the order that `help` lists them.
std::span<const Syntax> AllSyntax();

// The command that starts with `word`, or null.
const Syntax* FindSyntax(std::string_view word);

// The failure for a word that is no command, with what may have been meant.
Status UnknownCommand(std::string_view word);

}  // namespace baton::shell
