#include "client/shell/session.h"

#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "client/shell/parser.h"
#include "client/shell/words.h"

namespace baton::shell {
namespace {

using client::CallOptions;

Status Refusal(std::string reason) { return {Code::kInvalidArgument, std::move(reason)}; }

template <typename T>
Result<Answer> AsAnswer(Result<T> result) {
  BATON_TRY(result);
  return Answer(*std::move(result));
}

Result<Answer> AsAnswer(const Status& status) {
  BATON_TRY(status);
  return Answer(Done());
}

Result<Answer> AsItems(Result<std::vector<Item>> items, const ScanOptions& scan) {
  BATON_TRY(items);
  return Answer(Items{*std::move(items), scan.keys_only});
}

Result<Answer> HelpOn(const std::string& topic) {
  if (topic.empty()) return Answer(Help(AllSyntax().begin(), AllSyntax().end()));
  const Syntax* const syntax = FindSyntax(topic);
  if (syntax == nullptr) return Refusal("there is no command " + QuoteBriefly(topic));
  return Answer(Help{*syntax});
}

// The commands that mean the same in a transaction and outside one. Nothing for any other.
std::optional<Result<Answer>> RunAnywhere(client::Client& client, const Command& command) {
  switch (command.verb) {
    case Verb::kPing:
      return AsAnswer(client.Ping());
    case Verb::kStatus:
      return AsAnswer(client.admin().GetStatus());
    case Verb::kLocks:
      return AsAnswer(client.admin().Locks());
    case Verb::kTransactions:
      return AsAnswer(client.admin().Transactions());
    case Verb::kWaits:
      return AsAnswer(client.admin().Waits());
    case Verb::kCancel:
      return AsAnswer(client.admin().Cancel(command.transaction));
    default:
      return std::nullopt;
  }
}

Result<Answer> ClearInBatches(client::Client& client, KeyRange range, const CallOptions& call) {
  constexpr std::uint64_t kKeysPerBatch = 2000;  // Within a transaction's bytes at any key size.
  Tally total;
  const auto stopped = [&total](const Status& cause) {
    return Error(cause.code(), "stopped after deleting {} keys: {}", total.count, cause.message());
  };
  while (!call.stop.stop_requested()) {
    const auto keys = client.Scan({.range = range, .limit = kKeysPerBatch, .keys_only = true});
    if (!keys.ok()) return stopped(keys.status());
    const bool last = keys->size() < kKeysPerBatch;
    const KeyRange part{range.start, last ? range.end : KeyAfter(keys->back().key)};
    const Result<Tally> cleared = client.Clear(part, call);
    if (!cleared.ok()) return stopped(cleared.status());
    total = {total.count + cleared->count, cleared->version};
    if (last) return Answer(total);
    range.start = part.end;
  }
  return stopped({Code::kAborted, "interrupted"});
}

// On the wire only a transaction can carry a range's id. A repeat no longer knows the count.
Result<Answer> ClearOnce(client::Client& client, const KeyRange& range, const std::string& id,
                         const CallOptions& call) {
  std::uint64_t count = 0;
  const client::RunResult run = client.Run(
      [&](client::Transaction& transaction) {
        const Result<Tally> cleared = transaction.Clear(range);
        if (cleared.ok()) count = cleared->count;
        return cleared.status();
      },
      {.transaction = {.idempotency_id = id}, .commit = call});
  if (!run.commit.ok() || run.commit->replayed) return AsAnswer(run.commit);
  return Answer(Tally{count, run.commit->version});
}

Result<Answer> Clear(client::Client& client, const Command& command, const CallOptions& call) {
  const KeyRange& range = command.scan.range;
  if (command.batched) return ClearInBatches(client, range, call);
  if (!command.idempotency_id.empty())
    return ClearOnce(client, range, command.idempotency_id, call);
  const Result<Tally> cleared = client.Clear(range, call);
  if (cleared.status().code() != Code::kTooLarge) return AsAnswer(cleared);
  return Error(Code::kTooLarge, "{}; `batched` clears a range in many transactions",
               cleared.status().message());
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
  Result<Answer> answer = Run(*std::move(command), call);
  if (open() && !doomed()) doom_ = answer.status();
  return answer;
}

void Session::RollBack() {
  if (transaction_) (void)transaction_->Rollback();  // Waits, so that its locks are free.
  transaction_.reset();
  batch_.reset();
  doom_ = {};
}

Status Session::Mistyped(std::string_view first_word, const Status& failure) {
  if (at_prompt_) return failure;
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
  if (auto answer = RunAnywhere(client_, command)) return *std::move(answer);

  if (open() && (command.verb == Verb::kBegin || command.verb == Verb::kBatch)) {
    return Refusal(in_batch() ? "a batch is already open" : "a transaction is already open");
  }
  if (open() && !command.idempotency_id.empty()) {
    return Refusal(fmt::format("the id belongs on `{}`", in_batch() ? "batch" : "begin"));
  }
  if (command.suffix_counter && !in_batch()) return Refusal("`suffix` needs a batch");
  if (in_batch()) return RunInBatch(std::move(command), call);
  if (in_transaction()) return RunInTransaction(std::move(command), call);
  return RunAlone(std::move(command), call);
}

Result<Answer> Session::RunAlone(Command command, const CallOptions& call) {
  if (command.locking != Locking::kNone || command.scan.locking != Locking::kNone) {
    return Refusal("`for update` needs a transaction; start one with `begin`");
  }
  Operation& op = command.operation;
  const std::string& id = command.idempotency_id;
  switch (command.verb) {
    case Verb::kGet:
      return AsAnswer(client_.Get(op.key));
    case Verb::kPut:
      return AsAnswer(client_.Put(op.key, std::move(op.value),
                                  {op.if_absent, op.if_version, id, op.ttl, op.expires_at, call}));
    case Verb::kDelete:
      return AsAnswer(client_.Delete(op.key, {op.if_version, id, call}));
    case Verb::kAdd:
      return AsAnswer(client_.Add(op.key, op.delta, {op.bounds, id, op.ttl, call}));
    case Verb::kScan:
      return AsItems(client_.Scan(command.scan), command.scan);
    case Verb::kCount:
      return AsAnswer(client_.Count(command.scan.range));
    case Verb::kClear:
      return Clear(client_, command, call);
    case Verb::kBegin: {
      transaction_ = client_.Begin(std::move(command.begin));
      const Result<Commit> begun = transaction_->Start(call);
      return begun.ok() && begun->replayed ? AsAnswer(begun) : AsAnswer(begun.status());
    }
    case Verb::kBatch:
      batch_ = Batch{.one_shot = {.idempotency_id = id}};
      return Answer(Done());
    default:
      return Refusal("no transaction is open");
  }
}

Result<Answer> Session::RunInTransaction(Command command, const CallOptions& call) {
  switch (command.verb) {
    case Verb::kGet:
      return AsAnswer(transaction_->Get(command.operation.key, command.locking, call));
    case Verb::kScan:
      return AsItems(transaction_->Scan(command.scan, call), command.scan);
    case Verb::kCount:
      return AsAnswer(transaction_->Count(command.scan.range));
    case Verb::kClear:
      if (command.batched) return Refusal("`batched` cannot be part of one transaction");
      return AsAnswer(transaction_->Clear(command.scan.range));
    case Verb::kSavepoint:
      return AsAnswer(transaction_->Savepoint(command.name));
    case Verb::kRollbackTo:
      BATON_TRY(transaction_->RollbackTo(command.name));
      doom_ = {};
      return Answer(Done());
    case Verb::kCommit:
      return AsAnswer(std::exchange(transaction_, std::nullopt)->Commit(call));
    default:
      return AsAnswer(transaction_->Write(std::move(command.operation)));
  }
}

Result<Answer> Session::RunInBatch(Command command, const CallOptions& call) {
  if (command.verb == Verb::kCommit) {
    Batch batch = *std::exchange(batch_, std::nullopt);
    Result<OneShotResult> result = client_.Apply(std::move(batch.one_shot), call);
    BATON_TRY(result);
    batch.verbs.resize(result->results.size());
    return Answer(BatchResult{std::move(batch.verbs), *std::move(result)});
  }
  const bool plain_get = command.verb == Verb::kGet && command.locking == Locking::kNone;
  if (!plain_get && command.verb != Verb::kPut && command.verb != Verb::kDelete &&
      command.verb != Verb::kAdd) {
    return Refusal("a batch takes only plain get, put, del and add");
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
