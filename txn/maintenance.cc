#include "txn/maintenance.h"

#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/not_leader.h"

namespace baton {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTickPause{5};
constexpr milliseconds kSweepPause{20};
constexpr milliseconds kDuePause{50};
constexpr milliseconds kGuardPause{250};
constexpr milliseconds kPauseAfterFailure{1000};
constexpr milliseconds kExpiryPause{10};

}  // namespace

void Maintenance::Start() {
  Sweep();
  Report(Expire());
  if (!options_.background_maintenance) return;
  threads_.emplace_back("baton-timeouts").Every(kTickPause, [this] { Tick(); });
  threads_.emplace_back("baton-pruner").Every(kSweepPause, [this] { Sweep(); });
  Repeat("baton-expiry", kExpiryPause, [this] { return env_.expirer.Expire(); });
  env_.lessor.Start(kExpiryPause, [this](const Status& failure) { Report(failure); });
  if (env_.checkpointer != nullptr) {
    env_.checkpointer->Start();
    Repeat("baton-tier", kDuePause, [this] { return env_.checkpointer->RunIfDue(); });
    threads_.emplace_back("baton-guard").Every(kGuardPause, [this] { Guard(); });
  }
  if (env_.archiver != nullptr) {
    Repeat("baton-archiver", options_.archive_interval, [this] { return Archive(); });
  }
}

void Maintenance::WindDown() {
  winding_down_.request_stop();
  env_.lessor.Stop();
}

void Maintenance::Stop() {
  WindDown();
  env_.log.StopWaitingForRoom();
  if (env_.checkpointer != nullptr) env_.checkpointer->Interrupt();
  threads_.clear();
  if (env_.checkpointer != nullptr) Report(env_.checkpointer->Close());
  if (env_.archiver != nullptr) Report(Archive());
}

Status Maintenance::Archive() const {
  BATON_TRY(env_.log.BlockUntilSynced(env_.durable.position()));
  return env_.archiver->CatchUp();
}

void Maintenance::Sweep() const {
  env_.collector.Sweep();
  env_.collector.TakeEndedDelays([this](const Record& job) { env_.work.Offer(job.key()); });
}

Status Maintenance::Expire() const {
  env_.lessor.EndOverdue();
  return env_.expirer.Expire();
}

Task<Status> Maintenance::Compact(Position floor, Executor& executor) {
  co_await compaction_thread_.Enter();
  Status erased = EraseBefore(floor);
  co_await executor.Enter();
  co_return erased;
}

Status Maintenance::EraseBefore(Position floor) const {
  if (const Position newest = env_.durable.position(); floor > newest) {
    return Error(Code::kOutOfRange, "version {} is in the future; the newest is {}", floor, newest);
  }
  if (env_.checkpointer == nullptr) return {};
  const std::stop_token stop = winding_down_.get_token();
  if (stop.stop_requested()) return Error(Code::kUnavailable, "the server is shutting down");
  BATON_TRY(env_.log.BlockUntilSynced(floor));
  const Result<std::uint64_t> last_segment = env_.log.LeaveSegments(stop);
  BATON_TRY(last_segment);
  // The flush that left the last of those may have gone on in the next.
  BATON_TRY(env_.log.BlockUntilSynced(env_.log.stored()));
  if (env_.archiver != nullptr) BATON_TRY(Archive());  // Or it would hold on to those segments.
  BATON_TRY(env_.checkpointer->Compact(floor, stop));
  return env_.log.AwaitSegmentsGone(*last_segment, stop);
}

void Maintenance::Tick() {
  env_.locks.Tick();
  env_.work.Tick();
  env_.retry_gate.Tick();
  const std::scoped_lock lock(tick_mutex_);
  clock_steps_.Check();
}

void Maintenance::Guard() {
  const std::scoped_lock lock(guard_mutex_);
  env_.checkpointer->CheckInPlace();
  const Status refusal = env_.log.refusal();
  const bool is_news = std::exchange(warned_of_, refusal.message()) != refusal.message();
  if (is_news && !refusal.ok() && options_.on_warning) {
    options_.on_warning(refusal.message());
  }
}

void Maintenance::Repeat(const char* name, milliseconds pause, std::function<Status()> job) {
  threads_.emplace_back(name).Every(
      pause, [this, job = std::move(job), resting_until = Instant()]() mutable {
        if (options_.clock->Now() < resting_until) return;
        const Status status = job();
        if (status.ok()) return;
        Report(status);
        resting_until = options_.clock->Now() + kPauseAfterFailure;
      });
}

void Maintenance::Report(const Status& status) {
  if (status.ok() || IsNotLeader(status)) return;
  ++failures_;
  if (options_.on_background_failure) options_.on_background_failure(status);
}

}  // namespace baton
