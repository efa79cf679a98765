#include "client/shell/parser.h"

#include <algorithm>
#include <charconv>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/quote.h"
#include "base/units.h"
#include "client/shell/words.h"

namespace baton::shell {
namespace {

// The words yet to be read. It keeps the first failure and then looks empty, so that the grammar
// below needs no error handling.
class Cursor {
 public:
  explicit Cursor(std::span<const std::string> words) : rest_(words) {}

  bool done() const { return rest_.empty(); }
  const Status& status() const { return status_; }

  void Fail(Status failure) {
    if (status_.ok()) status_ = std::move(failure);
    rest_ = {};
  }
  void Reject(std::string reason) { Fail({Code::kInvalidArgument, std::move(reason)}); }
  void RejectNext() { Reject("unexpected " + QuoteBriefly(rest_.front())); }

  // Consumes `phrase`, one or two keywords, if it is next.
  bool Accept(std::string_view phrase) {
    const std::size_t space = phrase.find(' ');
    const std::size_t length = space == std::string_view::npos ? 1 : 2;
    if (rest_.size() < length || !IsKeyword(rest_[0], phrase.substr(0, space))) return false;
    if (length == 2 && !IsKeyword(rest_[1], phrase.substr(space + 1))) return false;
    rest_ = rest_.subspan(length);
    if (std::ranges::count(seen_, phrase) != 0) Reject(fmt::format("`{}` is given twice", phrase));
    seen_.push_back(phrase);
    return true;
  }

  std::string Word(std::string_view what) {
    if (done()) {
      Reject(fmt::format("{} is missing", what));
      return {};
    }
    return std::exchange(rest_, rest_.subspan(1)).front();
  }

  // For where the wire takes an empty string to mean that there is none.
  std::string NonEmptyWord(std::string_view what) {
    std::string word = Word(what);
    if (word.empty()) Reject(fmt::format("{} cannot be empty", what));
    return word;
  }

  std::int64_t Integer(std::string_view what) { return Take(ParseInteger(Word(what))); }
  std::chrono::milliseconds Duration() { return Take(ParseDuration(Word("the duration"))); }

  std::uint64_t Unsigned(std::string_view what, std::uint64_t least) {
    const std::string word = Word(what);
    const char* const end = word.data() + word.size();
    std::uint64_t number = 0;
    const auto [rest, error] = std::from_chars(word.data(), end, number);
    if (error != std::errc() || rest != end || number < least) {
      Reject(fmt::format("{} must be a whole number from {}, not {}", what, least,
                         QuoteBriefly(word)));
    }
    return number;
  }

 private:
  template <typename T>
  T Take(const Result<T>& parsed) {
    if (parsed.ok()) return *parsed;
    // NOT_A_NUMBER is for a stored value, not a typed one.
    const bool overflow = parsed.status().code() == Code::kOutOfRange;
    Fail({overflow ? Code::kOutOfRange : Code::kInvalidArgument, parsed.status().message()});
    return {};
  }

  std::span<const std::string> rest_;
  std::vector<std::string_view> seen_;
  Status status_;
};

// Each Accept function consumes one clause, if one of its kind is next.

bool AcceptId(Cursor& in, std::string& id) {
  if (!in.Accept("id")) return false;
  id = in.NonEmptyWord("the token");
  return true;
}

bool AcceptBound(Cursor& in, KeyRange& range) {
  if (in.Accept("prefix")) {
    range = range.Intersect(KeyRange::Prefix(in.Word("the prefix")));
  } else if (in.Accept("from")) {
    range = range.Intersect({.start = in.Word("the key after `from`")});
  } else if (in.Accept("to")) {
    range = range.Intersect({.end = in.NonEmptyWord("the key after `to`")});
  } else {
    return false;
  }
  return true;
}

bool AcceptWriteClause(Cursor& in, Command& command) {
  Operation& write = command.operation;
  const bool put = command.verb == Verb::kPut;
  const bool add = command.verb == Verb::kAdd;
  if (put && in.Accept("if absent")) {
    write.if_absent = true;
  } else if (!add && in.Accept("if version")) {
    write.if_version = in.Unsigned("the version", 0);
  } else if (put && in.Accept("suffix")) {
    command.suffix_counter = in.Word("the counter's key");
  } else if (add && in.Accept("min")) {
    write.bounds.min = in.Integer("the minimum");
  } else if (add && in.Accept("max")) {
    write.bounds.max = in.Integer("the maximum");
  } else {
    return AcceptId(in, command.idempotency_id);
  }
  if (write.if_absent && write.if_version) in.Reject("a put takes only one `if`");
  return true;
}

bool AcceptScanClause(Cursor& in, ScanOptions& scan) {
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
  } else {
    return AcceptBound(in, scan.range);
  }
  return true;
}

void ParseClear(Cursor& in, Command& command) {
  const bool all = in.Accept("all");
  while (true) {
    if (in.Accept("batched")) {
      command.batched = true;
    } else if (!AcceptId(in, command.idempotency_id) &&
               (all || !AcceptBound(in, command.scan.range))) {
      break;
    }
  }
  if (!in.done()) return;
  // This also stops `clear prefix "$UNSET"`.
  if (!all && command.scan.range == KeyRange()) in.Reject("clearing every key needs `all`");
  if (command.batched && !command.idempotency_id.empty()) {
    in.Reject("`batched` is many commits, so it cannot have an id");
  }
}

void ParseBegin(Cursor& in, TransactionOptions& begin) {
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
    } else if (in.Accept("idle")) {
      begin.idle_timeout = in.Duration();
      if (begin.idle_timeout.count() == 0) in.Reject("the idle time cannot be 0");
    } else if (in.Accept("lock")) {
      do begin.lock_keys.push_back(in.Word("the key to lock"));
      while (!in.done());
    } else if (!accept_level("serializable", Isolation::kSerializable) &&
               !accept_level("snapshot", Isolation::kSnapshot) &&
               !accept_level("read committed", Isolation::kReadCommitted) &&
               !AcceptId(in, begin.idempotency_id)) {
      return;
    }
  }
}

void ParseWrite(Cursor& in, Operation::Kind kind, Command& command) {
  command.operation = {.kind = kind, .key = in.Word("the key")};
  if (kind == Operation::Kind::kPut) command.operation.value = in.Word("the value");
  if (kind == Operation::Kind::kAdd) command.operation.delta = in.Integer("the delta");
  while (AcceptWriteClause(in, command)) {
  }
}

void ParseArguments(Cursor& in, Command& command) {
  switch (command.verb) {
    case Verb::kGet:
      command.operation = Operation::Get(in.Word("the key"));
      if (in.Accept("for update")) {
        command.locking = in.Accept("nowait") ? Locking::kNoWait : Locking::kWait;
      }
      return;
    case Verb::kPut:
      return ParseWrite(in, Operation::Kind::kPut, command);
    case Verb::kDelete:
      return ParseWrite(in, Operation::Kind::kDelete, command);
    case Verb::kAdd:
      return ParseWrite(in, Operation::Kind::kAdd, command);
    case Verb::kScan:
      while (AcceptScanClause(in, command.scan)) {
      }
      return;
    case Verb::kCount:
      while (AcceptBound(in, command.scan.range)) {
      }
      return;
    case Verb::kClear:
      return ParseClear(in, command);
    case Verb::kBegin:
      return ParseBegin(in, command.begin);
    case Verb::kBatch:
      AcceptId(in, command.idempotency_id);
      return;
    case Verb::kRollback:
      if (!in.Accept("to")) return;
      command.verb = Verb::kRollbackTo;
      [[fallthrough]];
    case Verb::kSavepoint:
      command.name = in.Word("the savepoint's name");
      return;
    case Verb::kCancel:
      command.transaction = in.Unsigned("the transaction's id", 1);
      return;
    case Verb::kHelp:
      if (!in.done()) command.name = in.Word("the command");
      return;
    default:
      return;
  }
}

}  // namespace

Result<Command> Parse(std::span<const std::string> words) {
  const Syntax* const syntax = FindSyntax(words.front());
  if (syntax == nullptr) {
    return Error(Code::kInvalidArgument, "unknown command {}; `help` lists them",
                 QuoteBriefly(words.front()));
  }
  Command command{.verb = syntax->verb};
  Cursor in(words.subspan(1));
  ParseArguments(in, command);
  if (!in.done()) in.RejectNext();
  if (in.status().ok()) return command;
  return Error(in.status().code(), "{}; usage: {}", in.status().message(), syntax->usage);
}

}  // namespace baton::shell
