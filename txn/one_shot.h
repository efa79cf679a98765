#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/task.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/commit/large_commits.h"
#include "txn/common/caller.h"
#include "txn/one_shot_attempt.h"
#include "txn/ssi/read_only_validator.h"

namespace baton {

// Whether TryWrite has already failed for a request, so that there is no use in trying it again.
enum class FastPath : bool { kUntried, kFailed };

// Runs the requests on keys that are whole transactions by themselves: a get, a write, or a OneShot
// with conditions and several operations. Those on ranges are in autocommit.h.
//
// A one-shot locks every range and key that it names, in order, and works on the newest versions.
// With no snapshot it has nothing to conflict on, so every waiter in a queue commits.
//
// Threads: any method, from any thread. Tasks start and end on the caller's executor.
class OneShotRunner {
 public:
  OneShotRunner(const OneShotAttempt::Env& env, ReadOnlyValidator& validator,
                LargeCommits& large_commits)
      : env_(env), validator_(validator), large_commits_(large_commits) {}

  // The answer, even a failed condition, comes only once all that it shows is durable.
  Task<Result<OneShotResult>> Apply(OneShot request, Caller caller,
                                    FastPath fast_path = FastPath::kUntried) const;

  // The fast path, for the commonest one-shot: one put, delete or add, when nothing stands in its
  // way. It never waits, and needs no coroutine. If it gives nothing, then nothing has been
  // written, and Apply will wait for what was in the way or say what is wrong.
  //
  // The result must not be told to anyone before the horizon has reached its version, or has been
  // closed short of it, and OutcomeOfWrite has then been told which.
  std::optional<OperationResult> TryWrite(const Operation& write,
                                          std::string_view writer = {}) const;
  const DurableHorizon& horizon() const { return env_.durable; }
  Status OutcomeOfWrite(bool durable) const { return env_.pipeline.OutcomeOfWrite(durable); }

  // The newest durable value. It takes no snapshot and never conflicts. It takes the key's lock,
  // and so may wait for that, only if it finds the key overdue.
  Task<Result<std::optional<Entry>>> Get(std::string_view key, const Caller& caller) const;
  // Likewise, but in a cluster as far as this node knows, and even if the key is overdue.
  Task<Result<std::optional<Entry>>> GetStale(std::string_view key, const Caller& caller) const;
  // Returns false if Get would fail or wait. In a cluster, it is for the caller to have the lead
  // confirmed first.
  bool TryGet(std::string_view key, std::optional<Entry>& found) const;

  // It takes the id's lock, and so waits for any request with that id that is under way.
  Task<Result<std::optional<StoredId>>> LookUpId(std::string id, Caller caller) const;

 private:
  using Verdict = ReadOnlyValidator::Verdict;

  Task<Result<OneShotResult>> ApplyWaiting(OneShot request, Caller caller) const;

  bool FitsFastPath(const Operation& write) const;
  std::optional<OperationResult> TryWriteLocked(const Operation& write, std::string_view writer,
                                                Record& record) const;
  Task<Result<OneShotResult>> AnswerAfterSync(OperationResult written, Executor& executor) const;

  bool IsAnswer(const Verdict& verdict) const;
  // Waits out what stands in the way of a read, as often as it takes.
  Task<Result<std::optional<Entry>>> GetWaiting(std::string key, bool stale, Caller caller) const;

  const OneShotAttempt::Env env_;
  ReadOnlyValidator& validator_;
  LargeCommits& large_commits_;
};

}  // namespace baton
