#include "client/shell/parser.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace baton::shell {
namespace {

// Each Accept function consumes one clause, if one of its kind is next.

// `request` is a Command or a TransactionOptions.
template <typename Request>
bool AcceptId(WordReader& in, Request& request) {
  if (!in.Accept("id")) return false;
  request.idempotency_id = in.NonEmptyWord("the token");
  while (true) {
    if (in.Accept("fingerprint")) {
      request.idempotency.fingerprint = in.NonEmptyWord("the fingerprint");
    } else if (in.Accept("keep")) {
      request.idempotency.ttl = in.Duration();
      if (request.idempotency.ttl.count() == 0) in.Reject("an id's lifetime cannot be 0");
    } else {
      return true;
    }
  }
}

bool AcceptAt(WordReader& in, std::optional<When>& at) {
  if (!in.Accept("at")) return false;
  at = in.PointInPast();
  return true;
}

bool AcceptStale(WordReader& in, bool is_possible, bool& stale) {
  if (!is_possible || !in.Accept("stale")) return false;
  stale = true;
  return true;
}

void RejectLockInPast(WordReader& in, const ScanOptions& read, Locking locking) {
  if (locking == Locking::kNone) return;
  if (read.at) in.Reject("a read of the past cannot be `for update`");
  if (read.stale) in.Reject("a `stale` read cannot be `for update`");
}

// An empty prefix or start is no bound. That suits a read, but `clear prefix "$UNSET"` must fail.
enum class EmptyBound : std::uint8_t { kOpen, kRefused };

bool AcceptBound(WordReader& in, KeyRange& range, EmptyBound empty = EmptyBound::kOpen) {
  const auto key = [&](std::string_view what) {
    std::string word = in.Key(what);
    if (word.empty() && empty == EmptyBound::kRefused) {
      in.Reject(fmt::format("{} cannot be empty, and clearing every key needs `all`", what));
    }
    return word;
  };
  if (in.Accept("prefix")) {
    range = range.Intersect(KeyRange::Prefix(key("the prefix")));
  } else if (in.Accept("from")) {
    range = range.Intersect({.start = key("the key after `from`")});
  } else if (in.Accept("to")) {
    range = range.Intersect({.end = in.NonEmptyWord("the key after `to`", Slot::kKey)});
  } else {
    return false;
  }
  return true;
}

bool AcceptWriteClause(WordReader& in, Command& command) {
  Operation& write = command.operation;
  const bool put = command.verb == Verb::kPut;
  const bool add = command.verb == Verb::kAdd;
  if (put && in.Accept("if absent")) {
    write.if_absent = true;
  } else if (!add && in.Accept("if version")) {
    write.if_version = in.Unsigned("the version", 0);
  } else if ((put || add) && in.Accept("ttl")) {
    write.ttl = in.Duration();
    if (write.ttl.count() == 0) in.Reject("a lifetime cannot be 0");
  } else if (put && in.Accept("lease")) {
    write.lease = in.Unsigned("the lease's id", 1);
  } else if (put && in.Accept("delay")) {
    write.delay = in.Duration();
  } else if (put && in.Accept("append version")) {
    write.append_version = true;
  } else if (put && in.Accept("suffix")) {
    command.suffix_counter = in.Key("the counter's key");
  } else if (add && in.Accept("min")) {
    write.bounds.min = in.Integer("the minimum");
  } else if (add && in.Accept("max")) {
    write.bounds.max = in.Integer("the maximum");
  } else {
    return AcceptId(in, command);
  }
  if (write.if_absent && write.if_version) in.Reject("a put takes only one `if`");
  if (write.lease != 0 && write.ttl.count() != 0) {
    in.Reject("a put takes `ttl` or `lease`, not both");
  }
  return true;
}

bool AcceptScanClause(WordReader& in, ScanOptions& scan) {
  if (in.Accept("reverse")) {
    scan.reverse = true;
  } else if (in.Accept("limit")) {
    scan.limit = in.Unsigned("the limit", 1);
  } else if (in.Accept("keys only")) {
    scan.keys_only = true;
  } else if (in.Accept("for update")) {
    scan.locking = Locking::kWait;
    if (in.Accept("nowait")) {
      scan.locking = Locking::kNoWait;
    } else if (in.Accept("skip locked")) {
      scan.locking = Locking::kSkipLocked;
      if (in.Accept("wait")) scan.wait = in.Duration();
    }
  } else if (!AcceptAt(in, scan.at) &&
             !AcceptStale(in, scan.locking == Locking::kNone, scan.stale)) {
    return AcceptBound(in, scan.range);
  }
  RejectLockInPast(in, scan, scan.locking);
  return true;
}

void ParseClear(WordReader& in, Command& command) {
  const bool all = in.Accept("all");
  while (true) {
    if (in.Accept("batched")) {
      command.batched = true;
    } else if (!AcceptId(in, command) &&
               (all || !AcceptBound(in, command.scan.range, EmptyBound::kRefused))) {
      break;
    }
  }
  if (!in.done()) return;
  if (!all && command.scan.range == KeyRange()) in.Reject("clearing every key needs `all`");
  if (command.batched && !command.idempotency_id.empty()) {
    in.Reject("`batched` is many commits, so it cannot have an id");
  }
}

void ParseBegin(WordReader& in, TransactionOptions& begin) {
  int levels = 0;
  const auto accept_level = [&](std::string_view phrase, Isolation level) {
    if (!in.Accept(phrase)) return false;
    if (++levels > 1) in.Reject("a transaction has only one isolation level");
    begin.isolation = level;
    return true;
  };
  while (true) {
    if (in.Accept("read only")) {
      begin.read_only = true;
      begin.deferrable = in.Accept("deferrable");
    } else if (in.Accept("strict")) {
      begin.strict = true;
    } else if (in.Accept("idle")) {
      begin.idle_timeout = in.Duration();
      if (begin.idle_timeout.count() == 0) in.Reject("the idle time cannot be 0");
    } else if (in.Accept("lock")) {
      do begin.lock_keys.push_back(in.Key("the key to lock"));
      while (in.MayTake(Slot::kKey));
    } else if (!accept_level("serializable", Isolation::kSerializable) &&
               !accept_level("snapshot", Isolation::kSnapshot) &&
               !accept_level("read committed", Isolation::kReadCommitted) && !AcceptId(in, begin) &&
               !AcceptAt(in, begin.at) && !AcceptStale(in, begin.read_only, begin.stale)) {
      break;
    }
  }
  if (begin.at && !begin.read_only) in.Reject("`at` is only for a `read only` transaction");
  if (begin.strict && (begin.read_only || begin.isolation != Isolation::kSerializable)) {
    in.Reject("`strict` is only for a serializable transaction that may write");
  }
}

void ParseWrite(WordReader& in, Operation::Kind kind, Command& command) {
  command.operation = {.kind = kind, .key = in.Key("the key")};
  if (kind == Operation::Kind::kPut) {
    if (in.Accept("from file")) {
      command.file = in.Path();
    } else {
      command.operation.value = in.Word("the value");
    }
  } else if (kind == Operation::Kind::kAdd) {
    command.operation.delta = in.Integer("the delta");
  } else if (kind == Operation::Kind::kExpire && !in.Accept("never")) {
    command.operation.ttl = in.Duration();
    if (command.operation.ttl.count() == 0) in.Reject("a lifetime cannot be 0");
  }
  while (AcceptWriteClause(in, command)) {
  }
}

void ParseGet(WordReader& in, Command& command) {
  command.operation = Operation::Get(in.Key("the key"));
  while (true) {
    if (in.Accept("for update")) {
      command.locking = in.Accept("nowait") ? Locking::kNoWait : Locking::kWait;
    } else if (in.Accept("to file")) {
      command.file = in.Path();
    } else if (!AcceptAt(in, command.scan.at) &&
               !AcceptStale(in, command.locking == Locking::kNone, command.scan.stale)) {
      break;
    }
  }
  RejectLockInPast(in, command.scan, command.locking);
}

void ParseUsage(WordReader& in, Command& command) {
  while (true) {
    if (in.Accept("depth")) {
      command.depth = std::min<std::uint64_t>(in.Unsigned("the depth", 1), UINT32_MAX);
    } else if (!AcceptBound(in, command.scan.range)) {
      return;
    }
  }
}

// What `watch` and `history` are about: one key, or else a range.
struct Subject {
  std::string key;
  KeyRange range;
  bool bounded = false;
};

// To be tried after all other clauses, since as the `first` clause any word is a key.
bool AcceptSubject(WordReader& in, bool first, Subject& subject) {
  if (!subject.key.empty()) return false;
  if (AcceptBound(in, subject.range)) {
    subject.bounded = true;
  } else if (!subject.bounded && (in.Accept("key") || (first && in.MayTake(Slot::kKey)))) {
    subject.key = in.NonEmptyWord("the key", Slot::kKey);
  } else {
    return false;
  }
  return true;
}

void ParseWatch(WordReader& in, Command& command) {
  Subject subject;
  for (bool first = true;; first = false) {
    if (in.Accept("after")) {
      command.after = in.Unsigned("the version", 0);
      if (in.Accept("history")) command.history = in.Unsigned("the history's id", 0);
    } else if (in.Accept("limit")) {
      command.scan.limit = in.Unsigned("the limit", 1);
    } else if (in.Accept("with previous")) {
      command.with_previous = true;
    } else if (!AcceptSubject(in, first, subject)) {
      break;
    }
  }
  command.scan.range = subject.key.empty() ? subject.range : KeyRange::Only(subject.key);
}

void ParseHistory(WordReader& in, HistoryOptions& changes) {
  Subject subject;
  for (bool first = true;; first = false) {
    if (in.Accept("after")) {
      changes.after = in.PointInPast();
    } else if (in.Accept("until")) {
      changes.until = in.PointInPast();
    } else if (in.Accept("by")) {
      changes.writer = in.Word("the writer");
    } else if (in.Accept("limit")) {
      changes.limit = in.Unsigned("the limit", 1);
    } else if (!AcceptSubject(in, first, subject)) {
      break;
    }
  }
  changes.key = std::move(subject.key);
  changes.range = std::move(subject.range);
}

void ParseLease(WordReader& in, Command& command) {
  if (in.Accept("grant")) {
    command.lease_ttl = in.Duration();
    if (command.lease_ttl.count() == 0) in.Reject("a lease's time cannot be 0");
    return;
  }
  if (in.Accept("renew")) {
    command.verb = Verb::kLeaseRenew;
  } else if (in.Accept("revoke")) {
    command.verb = Verb::kLeaseRevoke;
  } else if (in.Accept("show")) {
    command.verb = Verb::kLeaseShow;
  } else {
    return in.done() ? in.Reject("grant, renew, revoke or show is missing") : in.RejectNext();
  }
  command.lease = in.Unsigned("the lease's id", 1);
}

void ParseCluster(WordReader& in, Command& command) {
  if (in.Accept("add")) {
    command.verb = Verb::kClusterAdd;
  } else if (in.Accept("remove")) {
    command.verb = Verb::kClusterRemove;
  } else if (in.Accept("transfer")) {
    command.verb = Verb::kClusterTransfer;
  } else {
    return;
  }
  command.name = in.NonEmptyWord("the member's name");
  if (command.verb == Verb::kClusterAdd) command.address = in.NonEmptyWord("the member's address");
}

void ParseTop(WordReader& in, TopOptions& top) {
  while (true) {
    if (in.Accept("every")) {
      top.every = in.Duration();
      if (top.every < std::chrono::milliseconds(100)) in.Reject("the interval is at least 100ms");
    } else if (in.Accept("limit")) {
      top.limit = in.Unsigned("the limit", 1);
    } else {
      return;
    }
  }
}

bool AcceptFormat(WordReader& in, Command& command) {
  if (!in.Accept("as")) return false;
  if (in.Accept("jsonl")) {
    command.format = Format::kJsonLines;
  } else if (in.Accept("csv")) {
    command.format = Format::kCsv;
    command.import.read.dialect = Dialect::kCsv;
  } else if (in.Accept("tsv")) {
    command.format = Format::kTsv;
  } else if (in.Accept("spreadsheet")) {
    command.format = Format::kSpreadsheet;
  } else if (in.Accept("raw-csv")) {
    command.format = Format::kRawCsv;
  } else if (command.verb == Verb::kImport && in.Accept("postgres")) {
    command.format = Format::kTsv;
    command.import.read.dialect = Dialect::kPostgres;
  } else {
    in.Reject(command.verb == Verb::kImport
                  ? "the format after `as` must be jsonl, csv or postgres"
                  : "the format after `as` must be jsonl, csv, tsv, spreadsheet or raw-csv");
  }
  return true;
}

bool AcceptImportClause(WordReader& in, ImportOptions& import) {
  if (in.Accept("keep existing")) {
    import.keep_existing = true;
  } else if (in.Accept("check only")) {
    import.check_only = true;
  } else if (in.Accept("from line")) {
    import.from_line = in.Unsigned("the line", 1);
  } else if (in.Accept("encoding")) {
    import.read.encoding = in.NonEmptyWord("the encoding");
    // After a slash, iconv takes orders to drop or replace what it cannot convert.
    if (import.read.encoding.find('/') != std::string::npos) in.Reject("an encoding has no slash");
  } else if (in.Accept("key column")) {
    import.read.key_column = in.NonEmptyWord("the column's name");
  } else if (in.Accept("value column")) {
    import.read.value_column = in.NonEmptyWord("the column's name");
  } else if (in.Accept("trim")) {
    import.read.trim = true;
  } else {
    return false;
  }
  return true;
}

void ParseArguments(WordReader& in, Command& command) {
  switch (command.verb) {
    case Verb::kGet:
      return ParseGet(in, command);
    case Verb::kMGet:
      do command.keys.push_back(in.Key("the key"));
      while (in.MayTake(Slot::kKey));
      return;
    case Verb::kPut:
      return ParseWrite(in, Operation::Kind::kPut, command);
    case Verb::kDelete:
      return ParseWrite(in, Operation::Kind::kDelete, command);
    case Verb::kAdd:
      return ParseWrite(in, Operation::Kind::kAdd, command);
    case Verb::kExpire:
      return ParseWrite(in, Operation::Kind::kExpire, command);
    case Verb::kScan:
      while (AcceptScanClause(in, command.scan)) {
      }
      return;
    case Verb::kCount:
      while (AcceptBound(in, command.scan.range) || AcceptAt(in, command.scan.at)) {
      }
      return;
    case Verb::kUsage:
      return ParseUsage(in, command);
    case Verb::kClear:
      return ParseClear(in, command);
    case Verb::kWatch:
      return ParseWatch(in, command);
    case Verb::kHistory:
      return ParseHistory(in, command.changes);
    case Verb::kLeaseGrant:
      return ParseLease(in, command);
    case Verb::kCompact:
      command.floor = in.Unsigned("the version", 0);
      return;
    case Verb::kBegin:
      return ParseBegin(in, command.begin);
    case Verb::kBatch:
      AcceptId(in, command);
      return;
    case Verb::kCommit:
      if (in.Accept("result")) command.result = in.Word("the result");
      return;
    case Verb::kId:
      command.idempotency_id = in.NonEmptyWord("the token");
      return;
    case Verb::kRollback:
      if (!in.Accept("to")) return;
      command.verb = Verb::kRollbackTo;
      [[fallthrough]];
    case Verb::kSavepoint:
      command.name = in.Word("the savepoint's name");
      return;
    case Verb::kTop:
      return ParseTop(in, command.top);
    case Verb::kCancel:
      command.transaction = in.Unsigned("the transaction's id", 1);
      return;
    case Verb::kCluster:
      return ParseCluster(in, command);
    case Verb::kImport:
      command.file = in.Path();
      while (AcceptFormat(in, command) || AcceptImportClause(in, command.import)) {
      }
      return;
    case Verb::kExport:
      command.file = in.Path();
      while (AcceptFormat(in, command) || AcceptBound(in, command.scan.range) ||
             AcceptAt(in, command.scan.at)) {
      }
      return;
    case Verb::kBackup:
      command.file = in.Path();
      return;
    case Verb::kTiming:
      if (in.Accept("on")) {
        command.timing = true;
      } else if (in.Accept("off")) {
        command.timing = false;
      }
      return;
    case Verb::kHelp:
      if (in.MayTake(Slot::kCommand)) command.name = in.Word("the command");
      return;
    default:
      return;
  }
}

}  // namespace

Result<Command> Parse(std::span<const std::string> words) {
  const Syntax* const syntax = FindSyntax(words.front());
  if (syntax == nullptr) return UnknownCommand(words.front());
  Command command{.verb = syntax->verb};
  WordReader in(words.subspan(1));
  ParseArguments(in, command);
  if (!in.done()) in.RejectNext();
  if (in.status().ok()) return command;
  return Error(in.status().code(), "{}; usage: {}", in.status().message(), syntax->usage);
}

Expected ExpectedAfter(std::span<const std::string> words) {
  if (words.empty()) return {.slot = Slot::kCommand};
  const Syntax* const syntax = FindSyntax(words.front());
  if (syntax == nullptr) return {};
  Command command{.verb = syntax->verb};
  WordReader in(words.subspan(1));
  ParseArguments(in, command);
  return in.expected();
}

}  // namespace baton::shell
