#include "client/shell/command.h"

#include <array>

#include "client/shell/words.h"

namespace baton::shell {
namespace {

constexpr auto kSyntax = std::to_array<Syntax>({
    {Verb::kGet, "get", "get KEY [for update [nowait]]",
     "Reads a key. In a transaction, `for update` locks it first."},
    {Verb::kPut, "put", "put KEY VALUE [if absent | if version N] [id TOKEN] [suffix COUNTER]",
     "Writes a key. In a batch, `suffix` ends the key with the sum of an earlier add."},
    {Verb::kDelete, "del", "del KEY [if version N] [id TOKEN]", "Deletes a key."},
    {Verb::kAdd, "add", "add KEY DELTA [min N] [max N] [id TOKEN]",
     "Adds to a counter, unless the sum would pass a bound. An absent counter is 0."},
    {Verb::kScan, "scan",
     "scan RANGE [reverse] [limit N] [keys only] "
     "[for update [nowait | skip locked [wait DURATION]]]",
     "Lists keys and values in byte order, from one snapshot."},
    {Verb::kCount, "count", "count RANGE", "Counts keys."},
    {Verb::kClear, "clear", "clear RANGE|all [batched | id TOKEN]",
     "Deletes a range. `batched` uses many transactions, for one too large for a single one."},
    {Verb::kBegin, "begin",
     "begin [serializable | snapshot | read committed] [read only [deferrable]] "
     "[idle DURATION] [id TOKEN] [lock KEY...]",
     "Starts a transaction. Any failed command dooms it."},
    {Verb::kBatch, "batch", "batch [id TOKEN]",
     "Gathers get, put, del and add until `commit`, which runs them at once and cannot conflict."},
    {Verb::kCommit, "commit", "commit", "Ends the transaction or batch, and keeps its writes."},
    {Verb::kRollback, "rollback", "rollback [to NAME]",
     "Drops the transaction or batch, or only what it did since a savepoint."},
    {Verb::kSavepoint, "savepoint", "savepoint NAME", "Marks a place to roll back to."},
    {Verb::kPing, "ping", "ping", "Checks that the server answers."},
    {Verb::kStatus, "status", "status", "Shows the server's version and figures."},
    {Verb::kLocks, "locks", "locks", "Shows who holds and awaits locks, and the hottest keys."},
    {Verb::kTransactions, "transactions", "transactions", "Lists the open transactions."},
    {Verb::kWaits, "waits", "waits", "Shows how often and how long requests waited, by cause."},
    {Verb::kCancel, "cancel", "cancel ID", "Rolls back a transaction that `transactions` lists."},
    {Verb::kHelp, "help", "help [COMMAND]", "Lists the commands, or explains one."},
});

}  // namespace

std::span<const Syntax> AllSyntax() { return kSyntax; }

const Syntax* FindSyntax(std::string_view word) {
  for (const Syntax& syntax : kSyntax) {
    if (IsKeyword(word, syntax.word)) return &syntax;
  }
  return nullptr;
}

}  // namespace baton::shell
