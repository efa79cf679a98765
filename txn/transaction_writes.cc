// A transaction's writes, which it keeps to itself until it commits, and its savepoints.

#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "txn/common/memory_limit.h"
#include "txn/engine.h"
#include "txn/transaction_step.h"
#include "txn/waiting.h"

namespace baton {
namespace {

bool ReadsFirst(const Operation& write) {
  return write.if_absent || write.if_version || write.kind == Operation::Kind::kExpire;
}

}  // namespace

Task<Status> Transaction::Write(Operation operation) {
  if (Fingerprint* print = Fingerprinting("write", ReadsFirst(operation))) print->Add(operation);
  return Step([&]() -> Task<Status> {
    BATON_TRY(CheckWrite(operation));
    return Buffer(operation);
  });
}

Status Transaction::CheckWrite(const Operation& operation) {
  BATON_TRY(CheckWritable());
  if (operation.kind == Operation::Kind::kGet) {
    return Error(Code::kInvalidArgument, "a get is not a write");
  }
  if (operation.suffix_from) {
    return Error(Code::kInvalidArgument, "a key can take a suffix only in a one-shot");
  }
  BATON_TRY(engine_.limits().CheckOperation(operation));
  // A repeat would fail its conditions on the work of the first try, and writes nothing anyway.
  if (first_commit_) return {};
  if (Stores(operation)) {
    BATON_TRY(CheckRoomToStore(engine_, operation.key.size() + operation.value.size()));
    stores_ = true;
  }
  if (!ReadsFirst(operation)) return {};

  const Result<std::optional<Entry>> current = ReadKey(operation.key);
  BATON_TRY(current);
  std::optional<EntryView> view;
  if (const std::optional<Entry>& entry = *current) {
    view = EntryView{entry->value, entry->version, entry->lifetime.expires_at};
  }
  return CheckIf(operation, operation.key, view);
}

Status Transaction::Buffer(const Operation& operation) {
  writes_.Add(operation, engine_.clock());
  if (Stores(operation)) {
    own_keys_.NoteWrite(operation.key);
    known_gap_.NoteWrite(operation.key);
  }
  return engine_.limits().CheckWrites(writes_.writes().size(), writes_.bytes());
}

Task<Result<std::uint64_t>> Transaction::Clear(KeyRange range, Locking locking) {
  if (Fingerprint* print = Fingerprinting("clear", true)) print->Add(range.start).Add(range.end);
  return Step([&] {
    return DeleteAll({.range = std::move(range), .keys_only = true, .locking = locking});
  });
}

Task<Result<std::uint64_t>> Transaction::DeleteAll(ScanOptions scan) {
  BATON_CO_TRY(CheckWritable());
  for (std::uint64_t deleted = 0;; scan.continues = true) {
    const Result<Page> page = co_await ReadPage(scan);
    BATON_CO_TRY(page);
    Pacer pacer(*caller_.executor);
    for (const Item& item : page->items) {
      BATON_CO_TRY(Buffer(Operation::Delete(item.key)));
      co_await pacer.After(1);
    }
    BATON_CO_TRY(Charge());
    deleted += page->items.size();
    if (!page->more) co_return deleted;
    scan.range.ResumeAfter(page->items.back().key, false);
  }
}

Status Transaction::Savepoint(std::string name) {
  BATON_TRY(Ping());
  if (name.empty()) return Doom(Error(Code::kInvalidArgument, "a savepoint needs a name"));
  const Status fits =
      engine_.limits().CheckWrites(writes_.writes().size(), writes_.bytes() + name.size());
  if (!fits.ok()) return Doom(fits);
  if (Fingerprint* print = Fingerprinting("savepoint", false)) print->Add(name);
  writes_.Savepoint(std::move(name), locker_.held().size());
  const Status charged = Charge();
  return charged.ok() ? charged : Doom(charged);
}

Status Transaction::RollBackTo(std::string_view name) {
  const std::optional<std::size_t> locks = writes_.RollBackTo(name);
  if (!locks) {
    const Status unknown =
        Error(Code::kInvalidArgument, "there is no savepoint named {}", QuoteBriefly(name));
    return Refuse(unknown);
  }
  if (Fingerprint* print = Fingerprinting("rollback to", false)) print->Add(name);
  own_keys_.Clear();
  known_gap_.Clear();
  doom_ = {};
  idle_since_ = engine_.clock().Now();
  engine_.locks.Release(locker_, *locks);
  return {};
}

}  // namespace baton
