#include "txn/maintenance.h"

#include <chrono>
#include <utility>

#include "base/error.h"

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
  Repeat("baton-expiry", kExpiryPause, [this] { return Expire(); });
  if (env_.checkpointer != nullptr) {
    env_.checkpointer->Start();
    Repeat("baton-tier", kDuePause, [this] { return env_.checkpointer->RunIfDue(); });
    threads_.emplace_back("baton-guard").Every(kGuardPause, [this] { Guard(); });
  }
  if (env_.archiver != nullptr) {
    Repeat("baton-archiver", options_.archive_interval, [this] { return Archive(); });
  }
}

void Maintenance::Stop() {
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
  if (status.ok()) return;
  ++failures_;
  if (options_.on_background_failure) options_.on_background_failure(status);
}

}  // namespace baton
