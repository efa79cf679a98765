#include "client/shell/session.h"

#include <utility>

#include "base/error.h"
#include "base/key_suffix.h"
#include "base/quote.h"
#include "client/shell/clear.h"
#include "client/shell/compact.h"
#include "client/shell/listing.h"
#include "client/shell/parser.h"
#include "client/shell/top/top.h"
#include "client/shell/transfer/output_file.h"
#include "client/shell/transfer/transfers.h"
#include "client/shell/watch.h"
#include "client/shell/words.h"

namespace baton::shell {
namespace {

using client::CallOptions;

Status Refusal(std::string reason) { return {Code::kInvalidArgument, std::move(reason)}; }

Result<Answer> AnswerGet(const Command& get, Result<std::optional<Entry>> entry) {
  if (!entry.ok() || get.file.empty()) return AsAnswer(std::move(entry));
  return AsAnswer(SaveValue(get, *entry));
}

Result<Answer> AnswerMGet(Command& mget, Result<Entries> entries) {
  BATON_TRY(entries);
  return Answer(Found{std::move(mget.keys), *std::move(entries)});
}

Result<Answer> AnswerPut(const Operation& put, const Result<Commit>& commit) {
  if (!commit.ok() || !put.append_version) return AsAnswer(commit);
  return Answer(Appended{VersionedKey(put.key, commit->version), *commit});
}

Result<Answer> AnswerLeased(const Result<LeaseInfo>& lease, bool renewed) {
  BATON_TRY(lease);
  return Answer(Leased{lease->id, lease->ttl, renewed});
}

Result<Answer> HelpOn(const std::string& topic) {
  if (topic.empty()) return Answer(Help(AllSyntax().begin(), AllSyntax().end()));
  const Syntax* const syntax = FindSyntax(topic);
  if (syntax == nullptr) return UnknownCommand(topic);
  return Answer(Help{*syntax});
}

bool IsWrite(Verb verb) {
  return verb == Verb::kPut || verb == Verb::kDelete || verb == Verb::kAdd || verb == Verb::kExpire;
}

bool IsStandaloneOnly(Verb verb) {
  switch (verb) {
    case Verb::kUsage:
    case Verb::kId:
    case Verb::kWatch:
    case Verb::kHistory:
    case Verb::kLeaseGrant:
    case Verb::kLeaseRenew:
    case Verb::kLeaseRevoke:
    case Verb::kLeaseShow:
    case Verb::kLeases:
    case Verb::kImport:
    case Verb::kExport:
    case Verb::kBackup:
    case Verb::kCompact:
    case Verb::kTop:
    case Verb::kClusterAdd:
    case Verb::kClusterRemove:
    case Verb::kClusterTransfer:
      return true;
    default:
      return false;
  }
}

// The commands that mean the same in a transaction and outside one. Nothing for any other.
std::optional<Result<Answer>> RunAnywhere(client::Client& client, const Command& command,
                                          const CallOptions& call) {
  switch (command.verb) {
    case Verb::kPing:
      return AsAnswer(client.Ping(call));
    case Verb::kStatus:
      return AsAnswer(client.admin().GetStatus(call));
    case Verb::kLocks:
      return AsAnswer(client.admin().Locks(call));
    case Verb::kTransactions:
      return AsAnswer(client.admin().Transactions(call));
    case Verb::kWaits:
      return AsAnswer(client.admin().Waits(call));
    case Verb::kCancel:
      return AsAnswer(client.admin().Cancel(command.transaction));
    case Verb::kCluster:
      return AsAnswer(client.admin().Cluster(call));
    default:
      return std::nullopt;
  }
}

Result<std::uint32_t> LatestAdd(const std::vector<Operation>& operations, const std::string& key) {
  for (auto i = static_cast<std::uint32_t>(operations.size()); i-- > 0;) {
    if (operations[i].kind == Operation::Kind::kAdd && operations[i].key == key) return i;
  }
  return Refusal("`suffix` needs an earlier add to " + QuoteBriefly(key) + " in this batch");
}

}  // namespace

std::optional<Result<Answer>> Session::RunLine(std::string_view line, const CallOptions& call) {
  const auto words = SplitWords(line);
  if (!words.ok()) {
    const std::string_view text = line.substr(line.find_first_not_of(" \t"));
    return Mistyped(text.substr(0, text.find_first_of(" \t\"'")), words.status());
  }
  if (words->empty()) return std::nullopt;
  return RunWords(*words, call);
}

Result<Answer> Session::RunWords(std::span<const std::string> words, const CallOptions& call) {
  Result<Command> command = Parse(words);
  if (!command.ok()) return Mistyped(words.front(), command.status());
  if (command->verb == Verb::kHelp) {
    Result<Answer> help = HelpOn(command->name);
    return help.ok() ? help : Mistyped(words.front(), help.status());
  }
  if (command->verb == Verb::kQuit) return Answer(Quit());
  if (command->verb == Verb::kTiming) return Answer(printer_.SetTiming(command->timing));

  std::optional<WaitNote> note;
  if (printer_.someone_watches()) {
    if (WaitNote::MayLock keys = locks_.Foresee(*command, open())) note.emplace(client_, keys);
  }
  Result<Answer> answer = Run(*std::move(command), call);
  if (open() && !doomed()) doom_ = answer.status();
  return answer;
}

std::string Session::State() const {
  if (!open()) return "";
  if (doomed()) return "failed";
  if (in_batch()) return "batch";
  std::string state = "txn";
  if (begun_.isolation == Isolation::kSnapshot) state += ", snapshot";
  if (begun_.isolation == Isolation::kReadCommitted) state += ", read committed";
  if (begun_.read_only) state += ", read only";
  if (begun_.at) state += ", past";
  if (begun_.stale) state += ", stale";
  if (begun_.strict) state += ", strict";
  return state;
}

void Session::RollBack() {
  if (transaction_) (void)transaction_->Rollback();  // Waits, so that its locks are free.
  transaction_.reset();
  batch_.reset();
  doom_ = {};
}

Status Session::Mistyped(std::string_view first_word, const Status& failure) {
  if (input_ == Input::kPrompt) return failure;
  if (!open() && IsKeyword(first_word, "begin")) transaction_ = client_.Begin();
  if (!open() && IsKeyword(first_word, "batch")) batch_.emplace();
  if (open() && !doomed()) doom_ = failure;
  return failure;
}

Result<Answer> Session::Run(Command command, const CallOptions& call) {
  if (open() && command.verb == Verb::kRollback) {
    RollBack();
    return Answer(Done());
  }
  const bool may_revive = in_transaction() && command.verb == Verb::kRollbackTo;
  if (doomed() && !may_revive) {
    const Status aborted = Error(Code::kAborted, "the {} failed earlier with {}",
                                 in_batch() ? "batch" : "transaction", doom_.ToString());
    if (command.verb == Verb::kCommit) RollBack();
    return aborted;
  }
  if (auto answer = RunAnywhere(client_, command, call)) return *std::move(answer);

  if (open() && (command.verb == Verb::kBegin || command.verb == Verb::kBatch)) {
    return Refusal(in_batch() ? "a batch is already open" : "a transaction is already open");
  }
  if (open() && IsStandaloneOnly(command.verb)) {
    return Refusal(in_batch() ? "this command cannot be part of a batch"
                              : "this command cannot be part of a transaction");
  }
  if (open() && !command.idempotency_id.empty()) {
    return Refusal(fmt::format("the id belongs on `{}`", in_batch() ? "batch" : "begin"));
  }
  if (open() && command.scan.at) {
    return Refusal(in_batch() ? "a batch cannot read the past"
                              : "`at` belongs on `begin read only`");
  }
  if (open() && command.scan.stale) {
    return Refusal(in_batch() ? "a batch cannot be `stale`"
                              : "`stale` belongs on `begin read only`");
  }
  if (command.suffix_counter && !in_batch()) return Refusal("`suffix` needs a batch");
  BATON_TRY(PrepareFile(command, call));
  if (in_batch()) return RunInBatch(std::move(command), call);
  if (in_transaction()) return RunInTransaction(std::move(command), call);
  return RunAlone(std::move(command), call);
}

Status Session::PrepareFile(Command& command, const CallOptions& call) {
  if (command.file.empty()) return {};
  if (command.verb != Verb::kPut && command.verb != Verb::kImport) {
    if (IsStandardOutput(command.file)) printer_.YieldOutput();
    return {};
  }
  if (input_ == Input::kScript &&
      (command.file == kStandardStream || command.file == "/dev/stdin")) {
    return Refusal("standard input is the script; give this command as arguments instead");
  }
  if (command.verb == Verb::kImport) return {};
  Result<std::string> value = LoadValue(client_, command.file, call);
  BATON_TRY(value);
  command.operation.value = *std::move(value);
  return {};
}

Result<Answer> Session::RunAlone(Command command, const CallOptions& call) {
  if (command.locking != Locking::kNone || command.scan.locking != Locking::kNone) {
    return Refusal("`for update` needs a transaction; start one with `begin`");
  }
  Operation& op = command.operation;
  const std::string& id = command.idempotency_id;
  const IdempotencyOptions& idempotency = command.idempotency;
  const std::optional<When>& at = command.scan.at;
  switch (command.verb) {
    case Verb::kGet:
      if (at) return AnswerGet(command, client_.GetAt(op.key, *at, call));
      return AnswerGet(
          command, command.scan.stale ? client_.GetStale(op.key, call) : client_.Get(op.key, call));
    case Verb::kMGet:
      return AnswerMGet(command, client_.MGet(command.keys, {.call = call}));
    case Verb::kPut:
      return AnswerPut(op, client_.Put(op.key, std::move(op.value),
                                       {.if_absent = op.if_absent,
                                        .if_version = op.if_version,
                                        .idempotency_id = id,
                                        .ttl = op.ttl,
                                        .call = call,
                                        .lease = op.lease,
                                        .delay = op.delay,
                                        .append_version = op.append_version,
                                        .idempotency = idempotency}));
    case Verb::kDelete:
      return AsAnswer(client_.Delete(op.key, {op.if_version, id, call, idempotency}));
    case Verb::kAdd:
      return AsAnswer(client_.Add(op.key, op.delta, {op.bounds, id, op.ttl, call, idempotency}));
    case Verb::kExpire:
      return AsAnswer(client_.Expire(op.key, op.ttl.count() == 0 ? client::kNever : op.ttl,
                                     {op.if_version, id, call, idempotency}));
    case Verb::kScan:
      return ListItems(client_.Iterate(command.scan, call), command.scan, printer_, call);
    case Verb::kCount:
      return AsAnswer(at ? client_.CountAt(command.scan.range, *at, call)
                         : client_.Count(command.scan.range, call));
    case Verb::kUsage:
      return AsAnswer(client_.GetUsage({command.scan.range, command.depth}, call));
    case Verb::kId:
      return AsAnswer(client_.LookUpId(id, call));
    case Verb::kClear:
      return Clear(client_, command, call);
    case Verb::kWatch:
      return AsAnswer(Watch(client_, command, printer_, call));
    case Verb::kHistory:
      return ListChanges(client_.History(command.changes, call), printer_, call);
    case Verb::kLeaseGrant:
      return AnswerLeased(client_.GrantLease(command.lease_ttl, call), /*renewed=*/false);
    case Verb::kLeaseRenew:
      return AnswerLeased(client_.RenewLease(command.lease, call), /*renewed=*/true);
    case Verb::kLeaseRevoke:
      return AsAnswer(client_.RevokeLease(command.lease, call));
    case Verb::kLeaseShow:
      return AsAnswer(client_.ShowLease(command.lease, call));
    case Verb::kLeases:
      return AsAnswer(client_.Leases(call));
    case Verb::kCompact:
      return AsAnswer(Compact(client_, command.floor, call.stop));
    case Verb::kTop:
      return AsAnswer(Top(client_, command.top, printer_, call.stop));
    case Verb::kClusterAdd:
      return AsAnswer(client_.admin().AddMember(command.name, command.address));
    case Verb::kClusterRemove:
      return AsAnswer(client_.admin().RemoveMember(command.name));
    case Verb::kClusterTransfer:
      return AsAnswer(client_.admin().TransferLeadership(command.name));
    case Verb::kImport:
      return AsAnswer(Import(client_, command, call));
    case Verb::kExport:
      return AsAnswer(Export(client_, command, call));
    case Verb::kBackup:
      return AsAnswer(Backup(client_, command.file, call));
    case Verb::kBegin: {
      begun_ = command.begin;
      transaction_ = client_.Begin(std::move(command.begin));
      const Result<Commit> begun = transaction_->Start(call);
      const bool has_version = begun.ok() && (begun->replayed || begun_.at);
      return has_version ? AsAnswer(begun) : AsAnswer(begun.status());
    }
    case Verb::kBatch:
      batch_ = Batch{.one_shot = {.idempotency_id = id, .idempotency = idempotency}};
      return Answer(Done());
    default:
      return Refusal("no transaction is open");
  }
}

Result<Answer> Session::RunInTransaction(Command command, const CallOptions& call) {
  switch (command.verb) {
    case Verb::kGet:
      return AnswerGet(command, transaction_->Get(command.operation.key, command.locking, call));
    case Verb::kMGet:
      return AnswerMGet(command, transaction_->MGet(command.keys, call));
    case Verb::kScan:
      return ListItems(transaction_->Iterate(command.scan, call), command.scan, printer_, call);
    case Verb::kCount:
      return AsAnswer(transaction_->Count(command.scan.range));
    case Verb::kClear:
      if (command.batched) return Refusal("`batched` cannot be part of one transaction");
      return AsAnswer(ClearRange(*transaction_, command.scan.range));
    case Verb::kSavepoint:
      return AsAnswer(transaction_->Savepoint(command.name));
    case Verb::kRollbackTo:
      BATON_TRY(transaction_->RollbackTo(command.name));
      doom_ = {};
      return Answer(Done());
    case Verb::kCommit:
      if (command.result) transaction_->SetResult(*std::move(command.result));
      return AsAnswer(std::exchange(transaction_, std::nullopt)->Commit(call));
    default:
      return AsAnswer(transaction_->Write(std::move(command.operation)));
  }
}

Result<Answer> Session::RunInBatch(Command command, const CallOptions& call) {
  if (command.verb == Verb::kCommit) {
    Batch batch = *std::exchange(batch_, std::nullopt);
    batch.one_shot.result = std::move(command.result);
    Result<OneShotResult> result = client_.Apply(std::move(batch.one_shot), call);
    BATON_TRY(result);
    batch.verbs.resize(result->results.size());
    return Answer(BatchResult{std::move(batch.verbs), *std::move(result)});
  }
  const bool plain_get =
      command.verb == Verb::kGet && command.locking == Locking::kNone && command.file.empty();
  if (!plain_get && !IsWrite(command.verb)) {
    return Refusal("a batch takes only plain get, put, del, add and expire");
  }
  std::vector<Operation>& operations = batch_->one_shot.operations;
  if (command.suffix_counter) {
    const Result<std::uint32_t> add = LatestAdd(operations, *command.suffix_counter);
    BATON_TRY(add);
    command.operation.suffix_from = *add;
  }
  operations.push_back(std::move(command.operation));
  batch_->verbs.push_back(command.verb);
  return Answer(Queued());
}

}  // namespace baton::shell
