#include "bench/held_leases.h"

#include <chrono>
#include <future>

#include "base/error.h"
#include "baton/client.h"
#include "bench/answer.h"
#include "bench/aside.h"

namespace baton::bench {
namespace {

using namespace std::chrono_literals;

constexpr char kLeasedTable = 'l';
constexpr std::chrono::milliseconds kLeaseTtl = 30s;
constexpr Seconds kRenewalPeriod = 3s;
constexpr int kRenewalsInFlightMax = 10'000;
constexpr int kLeaseStepsInFlight = 256;  // So that many grants share a sync.

// The check counts those that have ended.
Status UnlessEnded(const Status& status) {
  return status.code() == Code::kConditionFailed ? Status() : status;
}

}  // namespace

HeldLeases::HeldLeases(Store& store, std::uint32_t count)
    : store_(store), library_(store.library()), table_(kLeasedTable, count), leases_(count) {}

Status HeldLeases::Open() {
  if (leases_.empty()) return {};
  // First, or on a slow disk the first leases could end before the last are granted.
  const Instant start = std::chrono::steady_clock::now();
  renewer_ = std::jthread([this, start](const std::stop_token& stop) { RenewInTurn(start, stop); });
  BATON_TRY(ForEachRow(&HeldLeases::Grant));
  opened_at_ = std::chrono::steady_clock::now();
  renewals_ = 0;
  return {};
}

Result<Figures> HeldLeases::Stop() {
  StopRenewing();
  BATON_TRY(failure_);
  const Seconds held = std::chrono::steady_clock::now() - opened_at_;
  const double rate = static_cast<double>(renewals_) / held.count();
  return Figures{{"renewals", renewals_.load()},
                 {"renewals_per_s", static_cast<std::uint64_t>(rate)}};
}

Result<Check> HeldLeases::Close() {
  const Result<Tally> alive = library_->Count(table_.All());
  BATON_TRY(alive);
  // Left to run out, they would disturb the next run.
  BATON_TRY(ForEachRow(&HeldLeases::Revoke));
  return Check{"leases", table_.rows(), static_cast<std::int64_t>(alive->count)};
}

Status HeldLeases::ForEachRow(Step step) {
  std::atomic<std::uint32_t> next = 0;
  const auto take = [&](Session& /*session*/) { return TakeRows(step, next); };
  std::vector<std::future<Status>> takers(kLeaseStepsInFlight);
  for (std::future<Status>& taker : takers) taker = RunAside<Status>(store_, take);
  Status failure;
  for (std::future<Status>& taker : takers) {
    if (const Status taken = taker.get(); failure.ok()) failure = taken;
  }
  return failure;
}

Task<Status> HeldLeases::TakeRows(Step step, std::atomic<std::uint32_t>& next) {
  for (std::uint32_t row = next++; row < table_.rows(); row = next++) {
    BATON_CO_TRY(co_await (this->*step)(row));
  }
  co_return Status();
}

Task<Status> HeldLeases::Grant(std::uint32_t row) {
  Answer<Result<LeaseInfo>> granted;
  library_->GrantLeaseAsync(kLeaseTtl, granted.Setter());
  const Result<LeaseInfo> lease = co_await granted;
  BATON_CO_TRY(lease);
  leases_[row] = lease->id;
  Answer<Result<Commit>> put;
  library_->PutAsync(table_.At(row).str(), FillerValue(), put.Setter(), {.lease = lease->id});
  co_return StatusOf(co_await put);
}

Task<Status> HeldLeases::Revoke(std::uint32_t row) {
  Answer<Result<Commit>> revoked;
  library_->RevokeLeaseAsync(leases_[row], revoked.Setter());
  co_return UnlessEnded(StatusOf(co_await revoked));
}

// Renewals follow the clock and not the answers, so a server that is slow is not sent fewer.
void HeldLeases::RenewInTurn(Instant start, const std::stop_token& stop) {
  std::uint64_t turn = 0;
  for (bool is_last = false; !is_last;) {
    std::this_thread::sleep_for(1ms);
    is_last = stop.stop_requested();
    const double periods = (std::chrono::steady_clock::now() - start) / kRenewalPeriod;
    const auto due = static_cast<std::uint64_t>(periods * table_.rows());
    for (; turn < due && in_flight_ < kRenewalsInFlightMax; ++turn) {
      if (const LeaseId lease = leases_[turn % leases_.size()]; lease != 0) Renew(lease);
    }
  }
}

void HeldLeases::Renew(LeaseId lease) {
  ++in_flight_;
  library_->RenewLeaseAsync(lease, [this](const Result<LeaseInfo>& renewed) {
    if (renewed.ok()) {
      ++renewals_;
    } else {
      const std::scoped_lock lock(mutex_);
      if (failure_.ok()) failure_ = UnlessEnded(renewed.status());
    }
    --in_flight_;  // Last: StopRenewing may then return, and this object end.
  });
}

void HeldLeases::StopRenewing() {
  renewer_ = {};
  while (in_flight_ != 0) std::this_thread::sleep_for(1ms);
}

}  // namespace baton::bench
