// The retry loop.

#include <algorithm>
#include <atomic>
#include <utility>
#include <variant>

#include "base/error.h"
#include "base/not_leader.h"
#include "baton/client.h"
#include "client/src/blocking.h"
#include "client/src/pool.h"
#include "client/src/timer.h"
#include "client/src/transaction_state.h"

namespace baton::client {
namespace {

using Clock = std::chrono::steady_clock;

// Pauses are only for a server that is away. A conflict needs none, since the retry queues.
constexpr std::chrono::milliseconds kPauseMin{1};
constexpr std::chrono::milliseconds kPauseMax{100};
constexpr std::chrono::milliseconds kSettleTimeMin{30'000};

Status IdMayHaveRunOut() {
  return {Code::kOutcomeUnknown, "its idempotency id may have run out since"};
}

}  // namespace

// One call of Run. Its steps follow one another, so it needs no lock.
class RetryLoop : public std::enable_shared_from_this<RetryLoop> {
 public:
  RetryLoop(Client& client, Pool& pool, AsyncBody body, std::function<void(RunResult)> done,
            RunOptions options)
      : client_(client),
        pool_(pool),
        body_(std::move(body)),
        done_(std::move(done)),
        options_(std::move(options)),
        deadline_(DeadlineAfter(options_.timeout)),
        settle_by_(deadline_) {}

  void Try() {
    const auto attempt = std::make_shared<Attempt>(
        shared_from_this(), client_.Begin(options_.transaction, TimeLeft(deadline_)));
    // So that the wait for the server ends with the time to settle.
    if (in_doubt_) {
      attempt->transaction.StartAsync([](const Result<Commit>&) {},
                                      {.timeout = TimeLeft(settle_by_)});
    }
    body_(attempt->transaction, [attempt](const Status& verdict) {
      if (attempt->finished.exchange(true)) return;
      if (!verdict.ok()) return attempt->loop->OnFailure(attempt, verdict, false);
      if (!attempt->loop->has_id()) return SendCommit(attempt);
      // The id must be held before the commit leaves. Or a try that is delayed in the network could
      // commit after a later one has found the id free, and reported that nothing was written.
      attempt->transaction.StartAsync(
          [attempt](const Result<Commit>& begun) {
            if (begun.ok() && attempt->loop->MayRelyOn(*begun)) return SendCommit(attempt);
            if (begun.ok()) return attempt->loop->OnFailure(attempt, IdMayHaveRunOut(), false);
            attempt->loop->OnFailure(attempt, begun.status(), false);
          },
          attempt->loop->options_.commit);
    });
  }

 private:
  struct Attempt {
    Attempt(std::shared_ptr<RetryLoop> owner, Transaction begun)
        : loop(std::move(owner)), transaction(std::move(begun)) {}

    std::shared_ptr<RetryLoop> loop;
    Transaction transaction;
    std::atomic<bool> finished = false;
  };

  // What is known of a try that did not commit.
  struct Failure {
    Status reported;  // By the body, or by the commit.
    bool at_commit = false;
    std::optional<Commit> begun;  // With an idempotency id: the answer to `begin`, if it succeeded.
    bool cut_off = false;
    bool commit_sent = false;  // And not refused by the library.
  };

  bool has_id() const { return !options_.transaction.idempotency_id.empty(); }

  std::chrono::milliseconds settle_timeout() const {
    if (options_.settle_timeout) return *options_.settle_timeout;
    if (deadline_ != kNoDeadline) return kDurationMax;
    return std::max(kSettleTimeMin, pool_.router().given().timeout);
  }

  bool waits_for_server() const {
    const Router& router = pool_.router();
    const Deadline deadline = std::min(deadline_, DeadlineAfter(router.given().timeout));
    return router.WaitUntil(deadline) != kNoWait && !pool_.closing();
  }

  // An id that is free shows that no earlier try has committed, unless it may have run out since.
  bool MayRelyOn(const Commit& begun) const {
    return begun.replayed || !in_doubt_ || Clock::now() < repeatable_until_;
  }

  static void SendCommit(const std::shared_ptr<Attempt>& attempt) {
    RetryLoop& loop = *attempt->loop;
    loop.repeatable_until_ = RepeatableUntil(loop.options_.transaction.idempotency.ttl);
    attempt->transaction.CommitAsync(
        [attempt](const Result<Commit>& commit) {
          if (commit.ok()) return attempt->loop->Finish(commit);
          attempt->loop->OnFailure(attempt, commit.status(), true);
        },
        attempt->loop->options_.commit);
  }

  void OnFailure(const std::shared_ptr<Attempt>& attempt, const Status& reported, bool at_commit) {
    if (!has_id()) return RollBack(attempt, {reported, at_commit});
    // The body may have failed only because it saw its own earlier commit.
    attempt->transaction.StartAsync(
        [attempt, reported, at_commit](Result<Commit> begun) {
          attempt->loop->RollBack(
              attempt, {reported, at_commit, begun.ok() ? std::optional(*begun) : std::nullopt});
        },
        {.timeout = options_.commit.timeout});
  }

  void RollBack(const std::shared_ptr<Attempt>& attempt, Failure failure) {
    // Taken first, because rolling back interrupts the calls that the body left waiting.
    const Status cause = attempt->transaction.failure();
    failure.cut_off = attempt->transaction.state_->was_cut_off();
    failure.commit_sent = attempt->transaction.state_->sent_commit();
    if (failure.at_commit) return Decide(failure, cause);
    attempt->transaction.RollbackAsync(
        [attempt, failure, cause](const Status& /*ok*/) { attempt->loop->Decide(failure, cause); },
        {.timeout = options_.commit.timeout});
  }

  void Decide(const Failure& failure, const Status& cause) {
    // A commit was sent only after the same test.
    if (failure.begun && (failure.at_commit || MayRelyOn(*failure.begun))) {
      // Only the commit compares a repeat's requests. Its refusal means that the id committed
      // others, unless that commit may be ours.
      const bool refused =
          failure.commit_sent && failure.reported.code() == Code::kInvalidArgument && !in_doubt_;
      if (failure.begun->replayed) {
        return refused ? Finish(failure.reported) : Finish(*failure.begun);
      }
      in_doubt_ = false;  // The id was free, so no earlier try committed.
    }
    if (has_id() && failure.at_commit && failure.reported.code() == Code::kOutcomeUnknown) {
      in_doubt_ = true;
      settle_by_ = std::min({settle_by_, repeatable_until_,
                             Clock::now() + std::clamp(settle_timeout(), {}, kDurationMax)});
    }

    if (in_doubt_) return Settle(failure.reported);
    // A try that was lost with its server needs no pause: the next one waits for that or a leader.
    if ((IsRetryable(cause.code()) || IsNotLeader(cause) ||
         (failure.cut_off && waits_for_server())) &&
        failure.reported.code() != Code::kOutcomeUnknown && conflicts_++ < options_.retries_max &&
        (deadline_ == kNoDeadline || Clock::now() < deadline_)) {
      const std::string& token = cause.details().retry_token;
      if (!token.empty()) options_.transaction.retry_token = token;
      ++retries_;
      return Try();
    }
    const bool only_an_echo = failure.reported.code() == Code::kAborted && !cause.ok();
    Finish(only_an_echo ? cause : failure.reported);
  }

  // While a commit is in doubt, no other failure may be the result: it would claim that nothing was
  // written.
  void Settle(const Status& latest) {
    if (Clock::now() >= settle_by_ || pool_.closing()) {
      return Finish(Error(Code::kOutcomeUnknown, "could not learn whether the commit happened: {}",
                          latest.message()));
    }
    ++retries_;
    const auto pause = std::exchange(pause_, std::min(2 * pause_, kPauseMax));
    pool_.Pick().loop().Post([self = shared_from_this()] { self->Try(); }, pause);
  }

  // It copies, because g++ 12 warns of uninitialized memory if the result is moved.
  void Finish(const Result<Commit>& commit) { done_({commit, retries_}); }

  Client& client_;
  Pool& pool_;
  const AsyncBody body_;
  const std::function<void(RunResult)> done_;
  RunOptions options_;
  const Deadline deadline_;
  int retries_ = 0;
  int conflicts_ = 0;
  bool in_doubt_ = false;  // An earlier try may have committed.
  Deadline settle_by_;
  Deadline repeatable_until_ = kNoDeadline;  // For the last commit sent.
  std::chrono::milliseconds pause_ = kPauseMin;
};

void Client::RunAsync(AsyncBody body, std::function<void(RunResult)> done, RunOptions options) {
  std::make_shared<RetryLoop>(*this, *pool_, std::move(body), std::move(done), std::move(options))
      ->Try();
}

// The same loop, with each try handed to the calling thread. If `body` throws, dropping the try
// rolls it back and ends the loop.
RunResult Client::Run(const Body& body, RunOptions options) {
  if (Status refusal = CheckMayBlock(); !refusal.ok()) return {std::move(refusal)};
  struct Try {
    Transaction* transaction;
    StatusCallback finish;
  };
  Mailbox<std::variant<Try, RunResult>> mailbox;
  RunAsync(
      [&mailbox](Transaction& transaction, StatusCallback finish) {
        mailbox.Put(Try{&transaction, std::move(finish)});
      },
      [&mailbox](RunResult result) { mailbox.Put(std::move(result)); }, std::move(options));
  while (true) {
    auto next = mailbox.Take();
    if (auto* result = std::get_if<RunResult>(&next)) return std::move(*result);
    const Try& attempt = std::get<Try>(next);
    attempt.finish(body(*attempt.transaction));
  }
}

}  // namespace baton::client
