#include "client/admin.h"

#include <algorithm>
#include <utility>

#include "baton/v1/admin.pb.h"
#include "client/internal/blocking.h"
#include "client/internal/pool.h"

namespace baton::client {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

ServerStatus FromWire(const v1::StatusResponse& response) {
  ServerStatus status{.version = response.server_version()};
  for (const v1::Figure& figure : response.figures()) {
    status.figures.push_back({figure.name(), figure.value()});
  }
  return status;
}

LockListing FromWire(const v1::LocksResponse& response) {
  LockListing listing;
  for (const v1::Lock& lock : response.locks()) {
    listing.locks.push_back({lock.key(), lock.is_idempotency_id(), lock.holder(),
                             milliseconds(lock.holder_age_ms()), lock.queue_length()});
    for (const v1::LockWaiter& waiter : lock.waiters()) {
      listing.locks.back().waiters.push_back(
          {waiter.transaction(), milliseconds(waiter.waited_ms())});
    }
  }
  for (const v1::HotKey& hot : response.hottest()) {
    listing.hottest.push_back({hot.key(), hot.waits(), microseconds(hot.waited_us())});
  }
  return listing;
}

TransactionListing FromWire(const v1::TransactionsResponse& response) {
  TransactionListing listing{.total = response.total()};
  for (const v1::OpenTransaction& open : response.transactions()) {
    listing.transactions.push_back({open.id(), open.peer(), open.client(), open.mode(),
                                    open.state(), milliseconds(open.age_ms()),
                                    milliseconds(open.idle_ms()), open.locks()});
  }
  return listing;
}

std::vector<WaitTotals> FromWire(const v1::WaitsResponse& response) {
  std::vector<WaitTotals> totals;
  for (const v1::Wait& wait : response.waits()) {
    totals.push_back({wait.kind(), wait.calls(), wait.waits(), microseconds(wait.waited_us())});
  }
  return totals;
}

Status FromWire(const v1::CancelResponse& /*response*/) { return {}; }

template <typename Response, typename Request, typename Done>
void Call(Pool& pool, const char* method, const Request& request, Done done) {
  pool.Pick().WithChannel([=](Result<std::shared_ptr<Channel>> channel) {
    if (!channel.ok()) return done(channel.status());
    const auto response = std::make_shared<Response>();
    (*channel)->Call(std::string("/baton.v1.Admin/") + method, request, *response,
                     Code::kUnavailable, [response, done](const Status& status) {
                       if (!status.ok()) return done(status);
                       done(FromWire(*response));
                     });
  });
}

}  // namespace

std::optional<std::uint64_t> ServerStatus::Find(std::string_view name) const {
  const auto figure = std::ranges::find(figures, name, &Figure::name);
  if (figure == figures.end()) return std::nullopt;
  return figure->value;
}

void Admin::GetStatusAsync(Callback<ServerStatus> done) {
  Call<v1::StatusResponse>(*pool_, "Status", v1::StatusRequest(), std::move(done));
}

void Admin::LocksAsync(Callback<LockListing> done) {
  Call<v1::LocksResponse>(*pool_, "Locks", v1::LocksRequest(), std::move(done));
}

void Admin::TransactionsAsync(Callback<TransactionListing> done) {
  Call<v1::TransactionsResponse>(*pool_, "Transactions", v1::TransactionsRequest(),
                                 std::move(done));
}

void Admin::WaitsAsync(Callback<std::vector<WaitTotals>> done) {
  Call<v1::WaitsResponse>(*pool_, "Waits", v1::WaitsRequest(), std::move(done));
}

void Admin::CancelAsync(std::uint64_t transaction, StatusCallback done) {
  v1::CancelRequest request;
  request.set_transaction(transaction);
  Call<v1::CancelResponse>(*pool_, "Cancel", request, std::move(done));
}

Result<ServerStatus> Admin::GetStatus() {
  return Await<Result<ServerStatus>>([this](auto done) { GetStatusAsync(done); });
}

Result<LockListing> Admin::Locks() {
  return Await<Result<LockListing>>([this](auto done) { LocksAsync(done); });
}

Result<TransactionListing> Admin::Transactions() {
  return Await<Result<TransactionListing>>([this](auto done) { TransactionsAsync(done); });
}

Result<std::vector<WaitTotals>> Admin::Waits() {
  return Await<Result<std::vector<WaitTotals>>>([this](auto done) { WaitsAsync(done); });
}

Status Admin::Cancel(std::uint64_t transaction) {
  return Await<Status>([&](auto done) { CancelAsync(transaction, done); });
}

}  // namespace baton::client
