#include "txn/watch/watch.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.h"
#include "txn/history/change_reader.h"

namespace baton {

class Watch::State {
 public:
  State(const Env& env, Options options, Executor& executor)
      : env_(env), executor_(executor), options_(std::move(options)) {
    subscriber_.range = options_.range;
    env_.watched_keys.Add(options_.range);
  }

  Task<Result<Changes>> Next();

  std::function<Task<>(std::uint64_t bytes)> on_gather;

  // They keep the state alive until they have run.
  static Detached Stop(std::shared_ptr<State> state) {
    state->stopped_ = true;
    co_await state->env_.feed.thread().Enter();
    ChangeFeed::Wake(state->subscriber_);
  }
  static Detached RequestProgress(std::shared_ptr<State> state, Position version) {
    co_await state->env_.feed.thread().Enter();
    state->progress_wanted_ = std::max(state->progress_wanted_, version);
    ChangeFeed::Wake(state->subscriber_);
  }
  static Detached Close(std::shared_ptr<State> state) {
    state->env_.watched_keys.Remove(state->options_.range);
    co_await state->env_.feed.thread().Enter();
    state->env_.feed.Remove(state->subscriber_);
  }

 private:
  struct Sleep : std::suspend_always {
    void await_suspend(std::coroutine_handle<> handle) const { subscriber->sleeper = handle; }

    ChangeFeed::Subscriber* subscriber;
  };

  static Status Stopped() { return Error(Code::kAborted, "the watch was stopped"); }

  Task<Status> Start();
  Task<> Announce(std::uint64_t bytes);
  Status CheckResumable(Position after, Position tail) const;
  Task<Status> GatherFromDisk();
  Task<Result<Changes>> TakePage();

  const Env env_;
  Executor& executor_;
  const Options options_;
  ChangeFeed::Subscriber subscriber_;
  std::atomic<bool> stopped_ = false;
  bool announced_ = false;
  Position progress_wanted_ = 0;
  std::optional<ChangeReader> changes_;  // Once it has started.
};

Task<Result<Changes>> Watch::State::Next() {
  co_await env_.feed.thread().Enter();
  subscriber_.wake_at = env_.clock.Now() + options_.progress;
  if (!changes_) {
    BATON_CO_TRY(co_await Start());
    co_return co_await TakePage();
  }
  announced_ = false;
  while (!stopped_) {
    const bool owes_progress = changes_->given() < progress_wanted_;
    const bool reads_disk =
        !changes_->has_backlog() &&
        (changes_->gathered() < subscriber_.live_after || changes_->is_within_commit());
    if (reads_disk) {
      co_await Announce(env_.limits->page_bytes);
      BATON_CO_TRY(co_await GatherFromDisk());
    } else if (!changes_->has_backlog()) {
      changes_->Gather(subscriber_.queue, env_.feed.position());
      subscriber_.queue_bytes = 0;
    }
    const std::uint64_t bytes = changes_->NextPageBytes();
    if (bytes > 16 * kKiB) co_await Announce(bytes);
    if (stopped_) break;
    if (changes_->has_backlog() || env_.clock.Now() >= subscriber_.wake_at ||
        (owes_progress && changes_->gathered() >= progress_wanted_)) {
      co_return co_await TakePage();
    }
    if (reads_disk) continue;
    // The feed does not wake a watch for commits outside its range, so look at its next round.
    if (changes_->given() < progress_wanted_) subscriber_.wake_at = env_.clock.Now();
    if (announced_) {
      co_await Announce(0);  // Changes may come meanwhile, so look again before sleeping.
    } else {
      const Sleep sleep{{}, &subscriber_};
      co_await sleep;
    }
  }
  co_return Stopped();
}

Task<> Watch::State::Announce(std::uint64_t bytes) {
  if (!on_gather || std::exchange(announced_, bytes != 0) == (bytes != 0)) co_return;
  co_await executor_.Enter();
  co_await on_gather(bytes);
  co_await env_.feed.thread().Enter();
}

Task<Status> Watch::State::Start() {
  BATON_CO_TRY(env_.limits->CheckRange(options_.range));
  if (options_.after && !options_.after_is_bound) {
    const std::optional<When> resumed = When::Version(*options_.after);
    BATON_CO_TRY(co_await env_.history.ConfirmKnown(resumed, env_.feed.thread()));
  }
  env_.feed.Add(subscriber_);
  const Position tail = env_.log.inserter().tail();
  const Position after = options_.after.value_or(tail);
  changes_.emplace(env_.history, ChangeReader::Filter{options_.range, options_.with_previous},
                   after);
  if (options_.with_previous) BATON_CO_TRY(env_.history.CheckKept(options_.after.value_or(kNever)));
  if (options_.after) co_return CheckResumable(after, tail);
  // A writer that has not heard of this watch had reserved by now, and may be out of order. Once
  // all those are durable, a scan that follows the first mark has them instead.
  co_return co_await env_.durable.Await(tail, env_.feed.thread());
}

Status Watch::State::CheckResumable(Position after, Position tail) const {
  // The log may still have what is older than the history's floor.
  if (after < std::min(subscriber_.live_after, env_.log.earliest())) {
    BATON_TRY(env_.history.CheckKept(after));
  }
  if (options_.after_is_bound) return {};
  if (options_.history != 0) BATON_TRY(env_.log.CheckHistory(options_.history, after));
  if (after > tail) {
    return Error(Code::kHistoryGone,
                 "version {} is not of this server's history, which has only reached {}", after,
                 env_.durable.position());
  }
  if (env_.log.BeforeGap(after) == after) return {};
  return Error(Code::kHistoryGone, "version {} was never durable, and a crash has erased it",
               after);
}

Task<Status> Watch::State::GatherFromDisk() {
  const std::uint64_t bytes_max = std::max(4 * env_.limits->page_bytes, env_.feed.share_bytes());
  co_await env_.history.thread().Enter();
  Status gathered = stopped_ ? Stopped() : changes_->GatherFromDisk(bytes_max);
  co_await env_.feed.thread().Enter();
  co_return gathered;
}

// It may end on the history's thread.
Task<Result<Changes>> Watch::State::TakePage() {
  if (options_.with_previous && changes_->has_backlog()) {
    co_await env_.history.thread().Enter();
    if (stopped_) co_return Stopped();
  }
  Result<std::vector<KeyEvent>> events = changes_->TakePage();
  BATON_CO_TRY(events);
  Changes page{*std::move(events), changes_->given(), env_.log.history()};
  co_return page;
}

Watch::Watch(const Env& env, Options options, Executor& executor)
    : state_(std::make_shared<State>(env, std::move(options), executor)), executor_(executor) {}

Watch::~Watch() { State::Close(state_); }

Task<Result<Changes>> Watch::Next() {
  Result<Changes> changes = co_await state_->Next();
  co_await executor_.Enter();
  co_return changes;
}

void Watch::OnGather(std::function<Task<>(std::uint64_t bytes)> gather) {
  state_->on_gather = std::move(gather);
}

void Watch::RequestProgress(Position version) { State::RequestProgress(state_, version); }

void Watch::Stop() { State::Stop(state_); }

}  // namespace baton
