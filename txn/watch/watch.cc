#include "txn/watch/watch.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/error.h"
#include "txn/commit/commit_record.h"
#include "wal/cursor.h"

namespace baton {

static_assert(static_cast<int>(Mutation::Kind::kDelete) ==
                  static_cast<int>(KeyEvent::Kind::kDelete) &&
              static_cast<int>(Mutation::Kind::kExpire) ==
                  static_cast<int>(KeyEvent::Kind::kExpire));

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
    co_await state->env_.feed.thread().Enter();
    state->stopped_ = true;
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

  Task<Status> Start();
  Task<> Announce(std::uint64_t bytes);
  // About what the next page will take.
  std::uint64_t NextPageBytes() const;
  // Each adds to the backlog, and raises `gathered_`.
  Task<Status> GatherFromFiles();
  void GatherFromQueue();
  std::optional<Mutation> NextMatch(CommitReader& reader) const;
  Changes TakePage();

  const Env env_;
  Executor& executor_;
  const Options options_;
  ChangeFeed::Subscriber subscriber_;
  bool started_ = false;
  bool stopped_ = false;
  bool announced_ = false;

  std::deque<SharedCommit> backlog_;   // The matching commits after `given_`, through `gathered_`.
  std::optional<CommitReader> split_;  // What is left of the first, if part of it has been given.
  Position given_ = 0;
  Position gathered_ = 0;
  std::uint64_t gathered_of_next_ = 0;  // Matching mutations of a commit too large to hold at once.
  std::optional<wal::Cursor> cursor_;
};

Task<Result<Changes>> Watch::State::Next() {
  co_await env_.feed.thread().Enter();
  subscriber_.wake_at = env_.clock.Now() + options_.progress;
  if (!std::exchange(started_, true)) {
    BATON_CO_TRY(co_await Start());
    co_return TakePage();
  }
  announced_ = false;
  while (!stopped_) {
    if (backlog_.empty() && (gathered_ < subscriber_.live_after || gathered_of_next_ > 0)) {
      co_await Announce(env_.limits->page_bytes);
      BATON_CO_TRY(co_await GatherFromFiles());
    } else if (backlog_.empty()) {
      GatherFromQueue();
    }
    if (const std::uint64_t bytes = NextPageBytes(); bytes > 16 * kKiB) co_await Announce(bytes);
    if (stopped_) break;
    if (!backlog_.empty() || env_.clock.Now() >= subscriber_.wake_at) co_return TakePage();
    if (cursor_) continue;
    if (announced_) {
      co_await Announce(0);  // Changes may come meanwhile, so look again before sleeping.
    } else {
      const Sleep sleep{{}, &subscriber_};
      co_await sleep;
    }
  }
  co_return Error(Code::kAborted, "the watch was stopped");
}

Task<> Watch::State::Announce(std::uint64_t bytes) {
  if (!on_gather || std::exchange(announced_, bytes != 0) == (bytes != 0)) co_return;
  co_await executor_.Enter();
  co_await on_gather(bytes);
  co_await env_.feed.thread().Enter();
}

std::uint64_t Watch::State::NextPageBytes() const {
  const Limits& limits = *env_.limits;
  std::uint64_t bytes = 0;
  for (auto next = backlog_.begin(); next != backlog_.end() && bytes < limits.page_bytes; ++next) {
    bytes += kReplyItemOverheadBytes + next->record->size();
  }
  return std::min(bytes, limits.page_bytes + limits.value_bytes);
}

Task<Status> Watch::State::Start() {
  BATON_CO_TRY(env_.limits->CheckRange(options_.range));
  env_.feed.Add(subscriber_);
  const Position tail = env_.log.inserter().tail();
  given_ = gathered_ = options_.after.value_or(tail);
  if (!options_.after) {
    // A writer that has not heard of this watch had reserved by now, and may be out of order. Once
    // all those are durable, a scan that follows the first mark has them instead.
    co_return co_await env_.durable.Await(tail, env_.feed.thread());
  }
  if (options_.history != 0) BATON_CO_TRY(env_.log.CheckHistory(options_.history, given_));
  if (given_ > tail) {
    co_return Error(Code::kHistoryGone,
                    "version {} is not of this server's history, which has only reached {}", given_,
                    env_.durable.position());
  }
  co_return given_ < subscriber_.live_after ? env_.log.CheckRetained(given_) : Status();
}

Task<Status> Watch::State::GatherFromFiles() {
  // A flush may be far larger than that. What does not fit is read again next time.
  const std::uint64_t bytes_max = std::max(4 * env_.limits->page_bytes, env_.feed.share_bytes());
  co_await env_.feed.history_thread().Enter();
  if (!cursor_) cursor_.emplace(env_.log, gathered_);
  const wal::Cursor before = *cursor_;
  std::uint64_t bytes = 0;
  bool full = false;
  const Status read = cursor_->Advance([&](std::string_view record, Position position) {
    full = full || bytes >= bytes_max;
    if (full || position <= gathered_) return Status();
    CommitReader reader(record);
    std::string matching;
    std::uint64_t taken = 0;
    while (const std::optional<Mutation> mutation = NextMatch(reader)) {
      full = matching.size() >= bytes_max;
      if (full) break;
      if (++taken <= gathered_of_next_) continue;
      if (matching.empty()) BeginCommitRecord(matching, reader.time());
      AppendMutation(matching, *mutation);
    }
    BATON_TRY(reader.Check());
    gathered_of_next_ = full ? taken : 0;
    if (!full) gathered_ = position;
    if (matching.empty()) return Status();
    matching.shrink_to_fit();
    bytes += matching.size();
    backlog_.push_back({position, std::make_shared<const std::string>(std::move(matching)), full});
    return Status();
  });
  if (full) {
    cursor_.emplace(before);
  } else {
    gathered_ = std::max(gathered_, cursor_->position());
  }
  co_await env_.feed.thread().Enter();
  co_return read;
}

void Watch::State::GatherFromQueue() {
  cursor_.reset();
  backlog_.swap(subscriber_.queue);
  subscriber_.queue_bytes = 0;
  while (!backlog_.empty() && backlog_.front().position <= gathered_) backlog_.pop_front();
  gathered_ = std::max(gathered_, env_.feed.position());
}

std::optional<Mutation> Watch::State::NextMatch(CommitReader& reader) const {
  while (const std::optional<Mutation> mutation = reader.Next()) {
    if (mutation->space == KeySpace::kUser && options_.range.Contains(mutation->key))
      return mutation;
  }
  return std::nullopt;
}

Changes Watch::State::TakePage() {
  std::vector<KeyEvent> events;
  std::uint64_t bytes = 0;
  for (; !backlog_.empty(); backlog_.pop_front()) {
    const auto& [position, record, goes_on] = backlog_.front();
    const std::size_t whole = events.size();
    CommitReader reader = std::exchange(split_, {}).value_or(CommitReader(*record));
    for (CommitReader rest = reader; const auto mutation = NextMatch(reader); rest = reader) {
      if (bytes >= env_.limits->page_bytes) {
        // A transaction that does not fit starts the next page, unless it started this one.
        if (whole == 0) split_ = rest;
        if (whole > 0) events.resize(whole);
        return {std::move(events), given_, env_.log.history()};
      }
      bytes += kReplyItemOverheadBytes + mutation->key.size() + mutation->value.size();
      events.push_back({static_cast<KeyEvent::Kind>(mutation->kind), std::string(mutation->key),
                        std::string(mutation->value), position, mutation->expires_at});
    }
    if (!goes_on) given_ = position;
  }
  given_ = gathered_;
  return {std::move(events), given_, env_.log.history()};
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

void Watch::Stop() { State::Stop(state_); }

}  // namespace baton
