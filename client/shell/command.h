#pragma once

// The shell's language, as data.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/one_shot.h"
#include "base/types.h"

namespace baton::shell {

enum class Verb : std::uint8_t {
  kGet,
  kPut,
  kDelete,
  kAdd,
  kScan,
  kCount,
  kClear,
  kBegin,
  kBatch,
  kCommit,
  kRollback,
  kSavepoint,
  kRollbackTo,
  kPing,
  kStatus,
  kLocks,
  kTransactions,
  kWaits,
  kCancel,
  kHelp,
};

struct Command {
  Verb verb = Verb::kPing;
  Operation operation;                        // Get, put, del and add.
  std::optional<std::string> suffix_counter;  // Put, in a batch.
  Locking locking = Locking::kNone;           // Get.
  ScanOptions scan;                           // Scan; count and clear use its range.
  bool batched = false;                       // Clear.
  TransactionOptions begin;
  std::string idempotency_id;     // Standalone writes and batch.
  std::string name;               // A savepoint's, or the topic of help.
  std::uint64_t transaction = 0;  // Cancel.
};

struct Syntax {
  Verb verb;
  std::string_view word;
  std::string_view usage;
  std::string_view summary;
};

// Every command, in the order that `help` lists them.
std::span<const Syntax> AllSyntax();

// The command that starts with `word`, or null.
const Syntax* FindSyntax(std::string_view word);

}  // namespace baton::shell
