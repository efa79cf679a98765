#include "tests/cluster/bank.h"

#include <algorithm>
#include <map>
#include <optional>
#include <thread>

#include "base/error.h"
#include "base/units.h"
#include "tests/checker/worker.h"

namespace baton::stress {
namespace {

constexpr std::string_view kAccountPrefix = "bank/account/";
constexpr std::chrono::milliseconds kOutagePause{200};
constexpr int kOpeningTries = 600;
constexpr int kAmountMax = 100;

using Balances = std::map<std::string, std::string>;

Status CheckTotal(const Balances& balances, Position version) {
  std::int64_t total = 0;
  for (const auto& [account, text] : balances) {
    const Result<std::int64_t> balance = ParseInteger(text);
    BATON_TRY(balance);
    if (*balance < 0) return Error(Code::kCorruption, "{} is overdrawn: {}", account, text);
    total += *balance;
  }
  if (total == kBankTotal) return {};
  return Error(Code::kCorruption, "at version {} the bank holds {} instead of {}", version, total,
               kBankTotal);
}

struct Statement {
  Balances balances;
  Position version = 0;
};

Result<Statement> ReadCheckedStatement(client::Client& client) {
  Statement statement;
  client::Cursor accounts = client.Iterate({.range = KeyRange::Prefix(kAccountPrefix)});
  for (Result<Item>& account : accounts) {
    BATON_TRY(account);
    statement.balances[account->key] = account->value;
  }
  statement.version = accounts.version();
  BATON_TRY(CheckTotal(statement.balances, statement.version));
  return statement;
}

Status FollowOneWatch(client::Client& client, const std::stop_token& stop) {
  Result<Statement> copy = ReadCheckedStatement(client);
  BATON_TRY(copy);
  Result<client::Watcher> watcher = client.Watch(KeyRange::Prefix(kAccountPrefix),
                                                 {.after = copy->version, .call = {.stop = stop}});
  BATON_TRY(watcher);
  for (Result<Changes>& changes : *watcher) {
    BATON_TRY(changes);
    for (const KeyEvent& event : changes->events) {
      if (event.version <= copy->version) {
        return Error(Code::kCorruption, "a watch went back from version {} to {}", copy->version,
                     event.version);
      }
      copy->balances[event.key] = event.value;
    }
    copy->version = changes->version;
    BATON_TRY(CheckTotal(copy->balances, copy->version));
  }
  return {};
}

Result<std::int64_t> ReadBalance(client::Transaction& transaction, const std::string& account) {
  const Result<std::optional<Entry>> entry = transaction.Get(account);
  BATON_TRY(entry);
  if (!*entry) return Error(Code::kCorruption, "{} has vanished", account);
  return ParseInteger((*entry)->value);
}

}  // namespace

std::string AccountKey(int number) { return fmt::format("{}{:03}", kAccountPrefix, number); }
std::string TransfersKey(const std::string& owner) { return "bank/transfers/" + owner; }

Status OpenBank(client::Client& client) {
  OneShot opening{.conditions = {Condition::Absent(AccountKey(0))}};
  for (int number = 0; number < kAccounts; ++number) {
    opening.operations.push_back(
        Operation::Put(AccountKey(number), std::to_string(kOpeningBalance)));
  }
  for (int tries = 1;; ++tries) {
    Status status = client.Apply(opening).status();
    const bool may_pass = history::IsOutage(status) || status.code() == Code::kOutcomeUnknown;
    if (!may_pass || tries == kOpeningTries) return status;
    std::this_thread::sleep_for(kOutagePause);
  }
}

Status AuditBank(client::Client& client) { return ReadCheckedStatement(client).status(); }

Status FollowBank(client::Client& client, const std::stop_token& stop) {
  while (true) {
    Status status = FollowOneWatch(client, stop);
    if (stop.stop_requested() && (status.ok() || status.code() == Code::kAborted)) return {};
    // A client that was cut off for long may have fallen out of the history.
    if (!history::IsOutage(status) && status.code() != Code::kHistoryGone) return status;
    if (stop.stop_requested()) return {};
    std::this_thread::sleep_for(kOutagePause);
  }
}

Status Teller::Transfer() {
  if (dice_.OneIn(3)) return Book(InOneShot());
  return Book(InTransaction(dice_.OneIn(2), std::chrono::milliseconds(dice_.Below(10))));
}

Status Teller::TransferSlowly(std::chrono::milliseconds hold) {
  const Status outcome = InTransaction(true, hold);
  if (outcome.code() == Code::kUnavailable) std::this_thread::sleep_for(kOutagePause);
  return Book(outcome);
}

// Half of all choices fall on a few accounts, so that transfers meet.
std::pair<std::string, std::string> Teller::AnyTwoAccounts() {
  const int among = dice_.OneIn(2) ? 20 : kAccounts;
  const int from = dice_.Below(among);
  return {AccountKey(from), AccountKey((from + 1 + dice_.Below(among - 1)) % among)};
}

Status Teller::InOneShot() {
  const auto [from, to] = AnyTwoAccounts();
  const int amount = 1 + dice_.Below(kAmountMax);
  return link_
      .Apply({.operations = {Operation::Add(from, -amount, {.min = 0}), Operation::Add(to, amount),
                             Operation::Add(counter_, 1)}})
      .status();
}

Status Teller::InTransaction(bool lock, std::chrono::milliseconds hold) {
  const auto [from, to] = AnyTwoAccounts();
  TransactionOptions options{.isolation = isolation_, .idempotency_id = link_.NewId()};
  if (lock) options.lock_keys = {from, to};
  client::Transaction transaction = link_.client().Begin(options);
  const Result<std::int64_t> source = ReadBalance(transaction, from);
  BATON_TRY(source);
  const Result<std::int64_t> target = ReadBalance(transaction, to);
  BATON_TRY(target);
  std::this_thread::sleep_for(hold);

  const std::int64_t amount = std::min<std::int64_t>(*source, 1 + dice_.Below(kAmountMax));
  transaction.Put(from, std::to_string(*source - amount));
  transaction.Put(to, std::to_string(*target + amount));
  transaction.Add(counter_, 1);
  return link_.Commit(std::move(transaction), options.idempotency_id).status();
}

Status Teller::Book(const Status& outcome) {
  if (outcome.ok()) ++transfers_;
  const bool explained = IsRetryable(outcome.code()) || history::IsOutage(outcome) ||
                         outcome.code() == Code::kConditionFailed;
  return explained ? Status() : outcome;
}

}  // namespace baton::stress
