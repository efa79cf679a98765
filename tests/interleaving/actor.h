#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/run_loop.h"
#include "tests/checker/recorder.h"
#include "txn/database.h"

namespace baton {

// The pause points at which an actor has found that it cannot go on yet. Let go from one, it looks
// again. So a test knows that an actor is blocked without sleeping.
inline constexpr std::string_view kSuspended = "request: suspended";
inline constexpr std::string_view kWaitingForIntent = "commit: waiting for an intent";
inline constexpr std::string_view kWaitingForEarlier = "commit: waiting for earlier commits";

using Script = std::function<Status(history::Recorder&)>;

// A client on a thread of its own, which runs the real engine only as far as the test allows.
//
// Threads:  the test's.
// Lifetime: no script is under way when it is destroyed.
class Actor {
 public:
  Actor(std::string name, Database& database);
  ~Actor();

  // Gives it a script, and holds it before the first step.
  void Start(Script script);

  // Lets it run until it is held at `point`. False if its script ended first.
  [[nodiscard]] bool RunTo(std::string_view point) { return RunToAny({point}); }
  bool RunToAny(std::vector<std::string_view> points);

  // Lets it run to its end, without waiting for that.
  void Release();

  // The same, but waits, and gives the script's result.
  Status Finish();
  Status Do(Script script);

  // From now on, the thread for large commits is held whenever this actor would be.
  void AdoptLargeCommits();

 private:
  enum class State : std::uint8_t { kIdle, kHeld, kRunning };

  void Main();
  void PauseAt(std::string_view point);

  const std::string name_;
  Database& database_;
  RunLoop* loop_ = nullptr;  // The actor's thread's.
  bool adopted_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  State state_ = State::kIdle;
  Script script_;  // Running with none ends the thread.
  std::vector<std::string_view> hold_at_;
  Status result_;

  std::thread thread_;
};

}  // namespace baton
