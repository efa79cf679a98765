#include "client/shell/command.h"

#include <array>
#include <utility>

#include "base/edit_distance.h"
#include "base/error.h"
#include "base/quote.h"
#include "client/shell/words.h"

namespace baton::shell {
namespace {

constexpr auto kSyntax = std::to_array<Syntax>({
    {Verb::kGet, "get", "get KEY [at WHEN | stale | for update [nowait]] [to file FILE]",
     "Reads a key. In a transaction, `for update` locks it first. With `stale`, any node of a "
     "cluster may answer, and may lack the latest commits.",
     "get stock/42\nget stock/42 for update nowait\nget stock/42 at 10m ago\n"
     "get stock/42 stale\nget logo to file logo.png"},
    {Verb::kMGet, "mget", "mget KEY...", "Reads many keys from one snapshot, with no locks.",
     "mget order/7 order/9 order/12"},
    {Verb::kPut, "put",
     "put KEY VALUE|from file FILE [ttl DURATION | lease ID] [delay DURATION] "
     "[if absent | if version N] [id TOKEN] [append version | suffix COUNTER]",
     "Writes a key. `skip locked` passes over it until its `delay` is over. `append version` ends "
     "the key with the commit's version, and in a batch, `suffix` with the sum of an earlier add.",
     "put greeting \"hello, world\\n\"\nput lease/7 ada ttl 30s if absent\n"
     "put worker/3 up lease 7301\nput job/ retry delay 30s append version\n"
     "put logo from file logo.png"},
    {Verb::kDelete, "del", "del KEY [if version N] [id TOKEN]", "Deletes a key.",
     "del greeting\ndel lease/7 if version 4096"},
    {Verb::kAdd, "add", "add KEY DELTA [min N] [max N] [ttl DURATION] [id TOKEN]",
     "Adds to a counter, unless the sum would pass a bound. `ttl` is for one that it creates.",
     "add stock/42 -1 min 0\nadd rate/ada 1 max 100 ttl 1m"},
    {Verb::kExpire, "expire", "expire KEY DURATION|never [if version N] [id TOKEN]",
     "Gives a key a new lifetime, or none.", "expire lease/7 30s\nexpire lease/7 never"},
    {Verb::kScan, "scan",
     "scan RANGE [reverse] [limit N] [keys only] [at WHEN] [stale] "
     "[for update [nowait | skip locked [wait DURATION]]]",
     "Lists keys and values in byte order, from one snapshot.",
     "scan prefix order/ reverse limit 10\nscan from a to n keys only\n"
     "scan prefix order/ at 4096\nscan prefix order/ stale\n"
     "scan prefix job/ limit 1 for update skip locked wait 5s"},
    {Verb::kCount, "count", "count RANGE [at WHEN]", "Counts keys.",
     "count\ncount prefix order/\ncount at 2031-01-02T03:04:05Z"},
    {Verb::kUsage, "usage", "usage [RANGE] [depth N]",
     "Shows the keys, their bytes and their memory for each prefix, up to the Nth slash. By "
     "default that is one level below the range.",
     "usage\nusage prefix order/\nusage depth 2"},
    {Verb::kClear, "clear", "clear RANGE|all [batched | id TOKEN]",
     "Deletes a range. `batched` uses many transactions, for one too large for a single one.",
     "clear prefix cache/\nclear all batched"},
    {Verb::kWatch, "watch",
     "watch RANGE|[key] KEY [after VERSION [history ID]] [limit N] [with previous]",
     "Prints changes as they become durable, until Ctrl-C or N events. With `history`, it fails if "
     "the data has been replaced since that version. `with previous` adds what each key held, and "
     "who changed it when.",
     "watch prefix order/\nwatch stock/42 after 4096 limit 1\nwatch stock/42 with previous"},
    {Verb::kHistory, "history",
     "history RANGE|[key] KEY [after WHEN] [until WHEN] [by WRITER] [limit N]",
     "Lists past changes, each with its time, its writer and the value before it. Those of a key "
     "come newest first, and those of a range in commit order.",
     "history stock/42 limit 5\nhistory prefix price/ by deploy after 1h ago until 10m ago"},
    {Verb::kLeaseGrant, "lease", "lease grant DURATION | renew ID | revoke ID | show ID",
     "A lease is one lifetime for many keys. Unless it is renewed in time, they are all deleted.",
     "lease grant 10s\nput worker/3 up lease 7301\nlease renew 7301\nlease revoke 7301"},
    {Verb::kLeases, "leases", "leases", "Lists the leases.", "leases"},
    {Verb::kBegin, "begin",
     "begin [serializable | snapshot | read committed] [read only [deferrable] [at WHEN] [stale]] "
     "[strict] [idle DURATION] [id TOKEN] [lock KEY...]",
     "Starts a transaction. Any failed command dooms it. With `strict`, the commit fails if "
     "anything that it read has changed.",
     "begin\nbegin strict\nbegin read only deferrable\nbegin read only at 1h ago\n"
     "begin read only stale\nbegin id transfer-81 lock account/1 account/2"},
    {Verb::kBatch, "batch", "batch [id TOKEN]",
     "Gathers reads and writes of keys until `commit`, which runs them at once and cannot "
     "conflict.",
     "batch\nadd ledger-next 1\nput ledger/ \"paid 12\" suffix ledger-next\ncommit"},
    {Verb::kCommit, "commit", "commit [result VALUE]",
     "Ends the transaction or batch, and keeps its writes. The result is stored with its id, and a "
     "repeat gets it back.",
     "begin id transfer-81\nadd account/1 -5 min 0\nadd account/2 5\ncommit result receipt-7"},
    {Verb::kRollback, "rollback", "rollback [to NAME]",
     "Drops the transaction or batch, or only what it did since a savepoint.",
     "rollback\nrollback to before-seat"},
    {Verb::kSavepoint, "savepoint", "savepoint NAME", "Marks a place to roll back to.",
     "savepoint before-seat\nput seat/4 ada if absent\nrollback to before-seat"},
    {Verb::kId, "id", "id TOKEN",
     "Tells whether a write with this id has committed, with its result, and when the id goes. On "
     "a write, `id TOKEN` may be followed by `fingerprint TEXT`, which alone tells a repeat from "
     "another request, and by `keep DURATION`.",
     "add account/1 5 id pay-81 fingerprint \"5 to 1\" keep 72h\nid pay-81"},
    {Verb::kImport, "import",
     "import FILE [as jsonl|csv|postgres] [keep existing] [from line N] [check only] "
     "[encoding NAME] [key column NAME] [value column NAME] [trim]",
     "Checks a whole file, and then writes its rows in batches. `-` is standard input.",
     "import users.jsonl keep existing\nimport stock.csv key column sku value column quantity\n"
     "import from-psql.tsv as postgres"},
    {Verb::kExport, "export",
     "export FILE [RANGE] [at WHEN] [as jsonl|csv|tsv|spreadsheet|raw-csv]",
     "Writes one snapshot of a range to a file. `-` is standard output. Only in `raw-csv` can a "
     "spreadsheet take a cell for a formula.",
     "export all.jsonl\nexport orders.csv prefix order/ as spreadsheet\n"
     "export before.jsonl at 30m ago"},
    {Verb::kBackup, "backup", "backup FILE",
     "Copies all data, while writers go on, to a file for `baton-server restore`.",
     "backup monday.backup"},
    {Verb::kCompact, "compact", "compact VERSION",
     "Drops the history before a version for good, and waits until no file of the data directory "
     "holds what had been overwritten or deleted by then.",
     "compact 4096"},
    {Verb::kPing, "ping", "ping", "Checks that the server answers.", "ping"},
    {Verb::kStatus, "status", "status", "Shows the server's version and figures.", "status"},
    {Verb::kLocks, "locks", "locks", "Shows who holds and awaits locks, and the hottest keys.",
     "locks"},
    {Verb::kTransactions, "transactions", "transactions", "Lists the open transactions.",
     "transactions"},
    {Verb::kWaits, "waits", "waits", "Shows how often and how long requests waited, by cause.",
     "waits"},
    {Verb::kTop, "top", "top [every DURATION] [limit N]",
     "Shows rates, memory, lock queues and the hottest keys as they change, until q or Ctrl-C.",
     "top\ntop every 10s limit 6"},
    {Verb::kCancel, "cancel", "cancel ID", "Rolls back a transaction that `transactions` lists.",
     "cancel 17"},
    {Verb::kCluster, "cluster", "cluster [add NAME ADDRESS | remove NAME | transfer NAME]",
     "Lists the members of a cluster, or changes them. `add` makes a place for a node that starts "
     "with --join, and `transfer` hands the lead to a member.",
     "cluster\ncluster add d 10.0.0.4:7420\ncluster transfer b\ncluster remove a"},
    {Verb::kTiming, "timing", "timing [on | off]", "Tells how long each command takes.",
     "timing on"},
    {Verb::kHelp, "help", "help [COMMAND]", "Lists the commands, or explains one.", "help scan"},
    {Verb::kQuit, "quit", "quit", "Leaves the shell, as do `exit` and Ctrl-D.", "quit"},
});

// What other stores and shells call a command.
constexpr auto kOtherNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"set", "put"},      {"insert", "put"},      {"update", "put"},  {"delete", "del"},
    {"remove", "del"},   {"rm", "del"},          {"incr", "add"},    {"incrby", "add"},
    {"decr", "add"},     {"ttl", "get"},         {"exists", "get"},  {"persist", "expire"},
    {"keys", "scan"},    {"list", "scan"},       {"ls", "scan"},     {"select", "scan"},
    {"dbsize", "count"}, {"subscribe", "watch"}, {"start", "begin"}, {"multi", "batch"},
    {"exec", "commit"},  {"abort", "rollback"},  {"load", "import"}, {"dump", "export"},
    {"save", "backup"},  {"info", "status"},     {"kill", "cancel"}, {"\\timing", "timing"},
    {"?", "help"},       {"\\q", "quit"},        {"du", "usage"},
});

std::string_view CommandMeantBy(std::string_view word) {
  for (const auto& [other, ours] : kOtherNames) {
    if (IsKeyword(word, other)) return ours;
  }
  std::string_view nearest;
  std::size_t fewest = SIZE_MAX;
  for (const Syntax& syntax : kSyntax) {
    const bool begun = word.size() >= 3 && IsKeyword(word, syntax.word.substr(0, word.size()));
    const std::size_t edits = begun ? 0 : EditDistance(word, syntax.word).value_or(SIZE_MAX);
    if (edits >= fewest) continue;
    fewest = edits;
    nearest = syntax.word;
  }
  return nearest;
}

}  // namespace

std::span<const Syntax> AllSyntax() { return kSyntax; }

const Syntax* FindSyntax(std::string_view word) {
  if (IsKeyword(word, "exit")) word = "quit";
  for (const Syntax& syntax : kSyntax) {
    if (IsKeyword(word, syntax.word)) return &syntax;
  }
  return nullptr;
}

Status UnknownCommand(std::string_view word) {
  const std::string_view meant = CommandMeantBy(word);
  return Error(Code::kInvalidArgument, "unknown command {}; {}", QuoteBriefly(word),
               meant.empty() ? "`help` lists them" : fmt::format("did you mean `{}`?", meant));
}

}  // namespace baton::shell
