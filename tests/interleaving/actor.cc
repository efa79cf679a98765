#include "tests/interleaving/actor.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <utility>

#include "base/pause_point.h"
#include "tests/checker/engine_driver.h"

namespace baton {
namespace {

// Only so that a deadlock names its actor. No step takes anywhere near as long.
constexpr std::chrono::minutes kPatience{2};

using Hook = std::function<void(std::string_view)>;

Detached Nudge(Executor& executor) { co_await executor.Yield(); }

Detached SetHook(Executor& thread, Hook hook, std::promise<void> done) {
  co_await thread.Enter();
  at_pause_point = std::move(hook);
  done.set_value();
}

void HookLargeCommits(Database& database, Hook hook) {
  std::promise<void> done;
  const std::future<void> hooked = done.get_future();
  SetHook(database.large_commit_thread(), std::move(hook), std::move(done));
  hooked.wait();
}

}  // namespace

Actor::Actor(std::string name, Database& database)
    : name_(std::move(name)), database_(database), thread_(&Actor::Main, this) {}

Actor::~Actor() {
  if (adopted_) HookLargeCommits(database_, nullptr);
  Start(nullptr);
  Release();
  thread_.join();
}

void Actor::Start(Script script) {
  const std::scoped_lock lock(mutex_);
  BATON_CHECK(state_ == State::kIdle);
  script_ = std::move(script);
  state_ = State::kHeld;
}

bool Actor::RunToAny(std::vector<std::string_view> points) {
  std::unique_lock lock(mutex_);
  hold_at_ = std::move(points);
  if (state_ == State::kHeld) state_ = State::kRunning;
  changed_.notify_all();
  if (!changed_.wait_for(lock, kPatience, [this] { return state_ != State::kRunning; })) {
    fmt::print(stderr, "{} is stuck\n", name_);
    std::abort();
  }
  return state_ == State::kHeld;
}

void Actor::Release() {
  const std::scoped_lock lock(mutex_);
  hold_at_.clear();
  if (state_ == State::kHeld) state_ = State::kRunning;
  changed_.notify_all();
}

Status Actor::Finish() {
  RunToAny({});
  return result_;
}

Status Actor::Do(Script script) {
  Start(std::move(script));
  return Finish();
}

void Actor::AdoptLargeCommits() {
  adopted_ = true;
  HookLargeCommits(database_, std::bind_front(&Actor::PauseAt, this));
}

void Actor::Main() {
  RunLoop loop;
  loop_ = &loop;
  history::EngineDriver driver(database_, loop);
  history::Recorder recorder(name_, driver);
  at_pause_point = std::bind_front(&Actor::PauseAt, this);

  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [this] { return state_ == State::kRunning; });
    const Script script = std::exchange(script_, nullptr);
    if (!script) return;
    lock.unlock();
    Status result = script(recorder);
    lock.lock();
    result_ = std::move(result);
    state_ = State::kIdle;
    changed_.notify_all();
  }
}

void Actor::PauseAt(std::string_view point) {
  {
    std::unique_lock lock(mutex_);
    if (std::ranges::count(hold_at_, point) == 0) return;
    state_ = State::kHeld;
    changed_.notify_all();
    changed_.wait(lock, [this] { return state_ == State::kRunning; });
  }
  // It is about to sleep. A spurious wake-up brings it back here if it is still blocked.
  if (point == kSuspended) Nudge(*loop_);
  if (point == kWaitingForIntent || point == kWaitingForEarlier) {
    database_.log().inserter().Announce();
  }
}

}  // namespace baton
