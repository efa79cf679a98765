#include "server/rpc/admin_service.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <string>
#include <utility>

#include "base/error.h"
#include "server/monitoring/figures.h"
#include "server/session/session.h"
#include "txn/commit/idempotency_record.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// Together these keep a listing under 4 MiB.
constexpr std::size_t kRowsMax = 1000;
constexpr std::size_t kWaitersMax = 100;
constexpr std::size_t kKeyBytesMax = kKiB;
constexpr int kHottestMax = 256;

Database& DatabaseOf(const Workers& workers) { return workers.front()->database(); }

// Calls `visit(session, transaction)` for each, on its worker's thread.
template <typename Visit>
Task<> VisitTransactions(const Workers& workers, const Visit& visit) {
  for (const std::unique_ptr<Worker>& worker : workers) {
    co_await worker->Enter();
    for (Session* const session : worker->sessions) {
      session->ForEachTransaction([&](Transaction& transaction) { visit(*session, transaction); });
    }
  }
}

bool MaySee(const Principal& admin, KeySpace space, std::string_view key) {
  if (admin.admin.has_all()) return true;
  switch (space) {
    case KeySpace::kUser:
      return admin.admin.Contains(key);
    case KeySpace::kIdempotency:
      return key.starts_with(IdempotencyKey(admin.name, ""));
    case KeySpace::kLeases:
    case KeySpace::kRanges:
      break;  // Their keys do not say which of the users' they stand for.
  }
  return false;
}

bool MaySee(const Principal& admin, const Session& session) {
  return admin.admin.has_all() || session.call().principal().name == admin.name;
}

std::uint64_t Milliseconds(Instant since, Instant now) {
  return std::chrono::floor<std::chrono::milliseconds>(now - std::min(since, now)).count();
}

std::uint64_t Microseconds(std::chrono::nanoseconds duration) {
  return std::chrono::floor<std::chrono::microseconds>(duration).count();
}

void AddLock(const LockReport& report, Instant now, v1::LocksResponse& response) {
  v1::Lock& lock = *response.add_locks();
  std::string key = report.key;
  switch (report.space) {
    case KeySpace::kIdempotency:
      key = IdOfIdempotencyKey(report.key);
      lock.set_is_idempotency_id(true);
      break;
    case KeySpace::kLeases:
      key = fmt::format("lease {}", LeaseTable::IdOf(report.key));
      break;
    case KeySpace::kUser:
    case KeySpace::kRanges:
      break;
  }
  lock.set_key(key.substr(0, kKeyBytesMax));
  lock.set_holder(report.holder);
  if (report.holder != kOneShotId) lock.set_holder_age_ms(Milliseconds(report.holder_born, now));
  lock.set_queue_length(report.queue_length);
  for (const LockReport::Waiter& waiter : report.waiters) {
    v1::LockWaiter& row = *lock.add_waiters();
    row.set_transaction(waiter.id);
    row.set_waited_ms(Milliseconds(waiter.since, now));
  }
}

std::string ModeOf(const TransactionOptions& options) {
  std::string mode = "serializable";
  if (options.isolation == Isolation::kSnapshot) mode = "snapshot";
  if (options.isolation == Isolation::kReadCommitted) mode = "read committed";
  if (options.read_only) mode += " read only";
  if (options.deferrable) mode += " deferrable";
  if (options.strict) mode += " strict";
  return mode;
}

const char* StateOf(const Transaction& transaction) {
  if (transaction.locker().waiting()) return "waiting";
  if (transaction.busy()) return "running";
  return transaction.doomed() ? "aborted" : "idle";
}

}  // namespace

Task<Result<v1::StatusResponse>> ReportStatus(const Workers& workers, const Principal& /*admin*/,
                                              const v1::StatusRequest& /*request*/) {
  v1::StatusResponse response;
  response.set_server_version(BATON_VERSION);
  for (const Figure& figure : AllFigures(CollectFigureSources(workers))) {
    v1::Figure& row = *response.add_figures();
    row.set_name(std::string(figure.name));
    row.set_value(figure.value);
  }
  co_return response;
}

Task<Result<v1::LocksResponse>> ListLocks(const Workers& workers, const Principal& admin,
                                          const v1::LocksRequest& /*request*/) {
  Database& database = DatabaseOf(workers);
  std::vector<LockReport> reports = database.lock_queues().ListContended(kWaitersMax);
  std::erase_if(reports, [&](const LockReport& one) { return !MaySee(admin, one.space, one.key); });
  reports.resize(std::min(reports.size(), kRowsMax));

  // The lock table knows nothing of locks that nobody waits for. Their holders do.
  std::set<std::pair<KeySpace, std::string>> contended;
  for (const LockReport& report : reports) contended.emplace(report.space, report.key);
  const auto add_held = [&](const Session&, const Transaction& transaction) {
    const Locker& locker = transaction.locker();
    locker.Inspect([&](const Locker::Records& held) {
      for (const Record* const record : held) {
        if (reports.size() == kRowsMax) return;
        if (!MaySee(admin, record->space(), record->key())) continue;
        LockReport report{record->space(), std::string(record->key()), locker.id(), locker.born()};
        if (!contended.contains({report.space, report.key})) reports.push_back(std::move(report));
      }
    });
  };
  co_await VisitTransactions(workers, add_held);

  v1::LocksResponse response;
  const Instant now = database.clock().Now();
  for (const LockReport& report : reports) AddLock(report, now, response);
  for (const HotKey& hot : database.lock_queues().ListHottest(SIZE_MAX)) {
    if (response.hottest_size() == kHottestMax) break;
    if (!admin.admin.Contains(hot.key)) continue;
    v1::HotKey& row = *response.add_hottest();
    row.set_key(hot.key.substr(0, kKeyBytesMax));
    row.set_waits(hot.waits);
    row.set_waited_us(Microseconds(hot.waited));
  }
  co_return response;
}

Task<Result<v1::TransactionsResponse>> ListTransactions(
    const Workers& workers, const Principal& admin, const v1::TransactionsRequest& /*request*/) {
  const Instant now = DatabaseOf(workers).clock().Now();
  std::vector<v1::OpenTransaction> rows;
  const auto keep_oldest = [&rows] {
    std::ranges::sort(rows, [](const v1::OpenTransaction& a, const v1::OpenTransaction& b) {
      return std::pair(b.age_ms(), a.id()) < std::pair(a.age_ms(), b.id());
    });
    rows.resize(std::min(rows.size(), kRowsMax));
  };
  v1::TransactionsResponse response;
  std::uint64_t age_ms_min = 0;  // Younger ones cannot make the list.
  const auto add_row = [&](const Session& session, const Transaction& transaction) {
    if (!MaySee(admin, session)) return;
    response.set_total(response.total() + 1);
    const Locker& locker = transaction.locker();
    const std::uint64_t age_ms = Milliseconds(locker.born(), now);
    if (age_ms < age_ms_min) return;
    v1::OpenTransaction& row = rows.emplace_back();
    row.set_id(locker.id());
    row.set_peer(session.call().peer());
    row.set_client(session.call().label());
    row.set_principal(session.call().principal().name);
    row.set_mode(ModeOf(transaction.options()));
    row.set_state(StateOf(transaction));
    row.set_age_ms(age_ms);
    if (!transaction.busy()) row.set_idle_ms(Milliseconds(transaction.idle_since(), now));
    row.set_locks(locker.Inspect([](const Locker::Records& held) { return held.size(); }));
    if (rows.size() < 2 * kRowsMax) return;
    keep_oldest();
    age_ms_min = rows.back().age_ms();
  };
  co_await VisitTransactions(workers, add_row);

  keep_oldest();
  for (v1::OpenTransaction& row : rows) *response.add_transactions() = std::move(row);
  co_return response;
}

Task<Result<v1::WaitsResponse>> ListWaits(const Workers& workers, const Principal& /*admin*/,
                                          const v1::WaitsRequest& /*request*/) {
  v1::WaitsResponse response;
  for (int i = 0; i < static_cast<int>(WaitKind::kCount); ++i) {
    const auto kind = static_cast<WaitKind>(i);
    const WaitStats::Totals totals = DatabaseOf(workers).waits()[kind];
    v1::Wait& row = *response.add_waits();
    row.set_kind(std::string(WaitKindName(kind)));
    row.set_calls(totals.calls);
    row.set_waits(totals.waits);
    row.set_waited_us(Microseconds(totals.waited));
  }
  co_return response;
}

Task<Result<v1::CancelResponse>> CancelTransaction(const Workers& workers, const Principal& admin,
                                                   const v1::CancelRequest& request) {
  const TransactionId id = request.transaction();
  Status outcome = Error(Code::kInvalidArgument, "there is no open transaction {}", id);
  const auto cancel = [&](const Session& session, Transaction& transaction) {
    if (transaction.locker().id() != id) return;
    if (!MaySee(admin, session)) {
      outcome = Error(Code::kPermissionDenied,
                      "the token of {} may not cancel transaction {}, which is of another name: "
                      "that needs the admin right for all keys",
                      admin.name, id);
      return;
    }
    transaction.Cancel(fmt::format("transaction {} was cancelled by an administrator", id));
    outcome = {};
  };
  co_await VisitTransactions(workers, cancel);
  BATON_CO_TRY(outcome);
  co_return v1::CancelResponse();
}

}  // namespace baton::server
