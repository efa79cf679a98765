#include "txn/watch/change_feed.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "txn/commit/commit_record.h"

namespace baton {
namespace {

constexpr std::chrono::milliseconds kWakePause{25};
// After flushes that concerned nobody. Looking at several at a time saves a wake-up for each.
constexpr std::chrono::milliseconds kIdlePause{2};
constexpr std::uint64_t kPendingBytesMax = 32 * kMiB;

// A crowd is busy with a flush for about this long, and the writers get on meanwhile. So the next
// message to each has more events, which costs far less than more messages would.
void RestAfterWaking(std::size_t subscribers) {
  constexpr std::size_t kCrowdMin = 64;
  constexpr std::chrono::microseconds kPauseEach{25};
  if (subscribers < kCrowdMin) return;
  std::this_thread::sleep_for(
      std::min<std::chrono::microseconds>(kPauseEach * subscribers, kWakePause));
}

Detached Signal(Executor& thread, std::promise<void> reached) {
  co_await thread.Yield();
  reached.set_value();
}

}  // namespace

ChangeFeed::ChangeFeed(wal::Log& log, const Clock& clock, std::uint64_t queue_bytes_max,
                       std::function<std::uint64_t()> budget_bytes)
    : log_(log),
      clock_(clock),
      queue_bytes_max_(queue_bytes_max),
      budget_bytes_(std::move(budget_bytes)) {
  log_.SetListener(this);
  const std::scoped_lock lock(mutex_);
  pending_.start = std::max(pending_.start, log_.synced());
  thread_.Every(kWakePause, [this] { WakeThoseDue(); });
}

ChangeFeed::~ChangeFeed() {
  log_.SetListener(nullptr);
  for (bool busy = true; busy;) {
    std::promise<void> reached;
    const std::future<void> future = reached.get_future();
    {
      const std::scoped_lock lock(mutex_);
      busy = dispatching_;
    }
    Signal(thread_, std::move(reached));
    future.wait();
  }
}

std::size_t ChangeFeed::subscriber_count() const {
  const std::scoped_lock lock(mutex_);
  return subscriber_count_;
}

void ChangeFeed::Add(Subscriber& subscriber) {
  subscribers_.insert(&subscriber);
  index_.reset();
  const std::scoped_lock lock(mutex_);
  if (subscriber_count_++ == 0) dispatched_ = pending_.start;
  subscriber.live_after = dispatched_;
}

void ChangeFeed::Remove(Subscriber& subscriber) {
  subscribers_.erase(&subscriber);
  index_.reset();
  const std::scoped_lock lock(mutex_);
  subscriber_count_ = subscribers_.size();
}

void ChangeFeed::Wake(Subscriber& subscriber) {
  if (subscriber.sleeper) std::exchange(subscriber.sleeper, {}).resume();
}

void ChangeFeed::OnSynced(Position from, Position to, const wal::Writer::Source& copy) {
  std::unique_lock lock(mutex_);
  if (subscriber_count_ == 0 || from != pending_.end() ||
      pending_.bytes.size() >= kPendingBytesMax) {
    pending_ = {to};
  } else {
    pending_.bytes.resize(to - pending_.start);
    copy(from, to - from, &pending_.bytes[from - pending_.start]);
  }
  if (subscriber_count_ == 0 || std::exchange(dispatching_, true)) return;
  lock.unlock();
  DispatchPending();
}

Detached ChangeFeed::DispatchPending() {
  while (true) {
    co_await thread_.Yield();
    std::unique_lock lock(mutex_);
    if (pending_.end() == dispatched_) {
      dispatching_ = false;
      co_return;
    }
    const Position end = pending_.end();
    const wal::LogChunk chunk = std::exchange(pending_, {end});
    lock.unlock();
    if (!Dispatch(chunk)) std::this_thread::sleep_for(kIdlePause);
  }
}

bool ChangeFeed::Dispatch(const wal::LogChunk& chunk) {
  const bool has_gap = chunk.start > dispatched_;  // We fell behind, or the leader has changed.
  // One that is sent to the disk starts from where it last looked. If it has slept for long, that
  // may be gone, though it has missed nothing. So it looks first.
  if (has_gap || chunk.bytes.size() > queue_bytes_max_) {
    for (Subscriber* const subscriber : subscribers_) Wake(*subscriber);
  }

  std::vector<Subscriber*> touched;
  if (has_gap) {
    touched.assign(subscribers_.begin(), subscribers_.end());
    for (Subscriber* const subscriber : touched) {
      subscriber->queue.clear();
      subscriber->queue_bytes = 0;
      subscriber->live_after = chunk.start;
    }
  }

  if (!index_) index_.emplace(std::vector(subscribers_.begin(), subscribers_.end()));
  const Status visited = chunk.Visit(0, [&](std::string_view record, Position position) {
    SharedCommit commit{position};
    const auto offer = [&](Subscriber& subscriber) {
      if (commit.position <= subscriber.live_after) return;
      if (!commit.record) commit.record = Share(record);
      if (subscriber.sleeper && subscriber.queue.empty()) touched.push_back(&subscriber);
      Enqueue(subscriber, commit);
    };
    for (CommitReader reader(record); const std::optional<Mutation> mutation = reader.Next();) {
      if (mutation->space == KeySpace::kUser) index_->ForEachContaining(mutation->key, offer);
    }
    return Status();
  });
  BATON_CHECK(visited.ok());

  dispatched_ = chunk.end();
  for (Subscriber* const subscriber : touched) Wake(*subscriber);
  RestAfterWaking(touched.size());
  return !touched.empty();
}

std::shared_ptr<const std::string> ChangeFeed::Share(std::string_view record) const {
  // Without files there is nowhere else to read it.
  if (record.size() <= queue_bytes_max_ || log_.writer() == nullptr) {
    return std::make_shared<const std::string>(record);
  }
  if (*large_bytes_ > budget_bytes_()) return nullptr;
  *large_bytes_ += record.size();
  return {new std::string(record), [held = large_bytes_](const std::string* copy) {
            *held -= copy->size();
            delete copy;
          }};
}

void ChangeFeed::Enqueue(Subscriber& subscriber, const SharedCommit& commit) const {
  std::deque<SharedCommit>& queue = subscriber.queue;
  if (!queue.empty() && queue.back().position == commit.position) return;
  // One that is waiting is not slow, however much a flush brings.
  const bool slow =
      !subscriber.sleeper && subscriber.queue_bytes >= std::min(queue_bytes_max_, share_bytes());
  if (slow || !commit.record) {
    queue.clear();
    subscriber.queue_bytes = 0;
    subscriber.live_after = commit.position;
    return;
  }
  constexpr std::size_t kOverheadBytes = 128;
  queue.push_back(commit);
  subscriber.queue_bytes += kOverheadBytes + commit.record->size();
}

void ChangeFeed::WakeThoseDue() {
  const Instant now = clock_.Now();
  for (Subscriber* const subscriber : subscribers_) {
    if (subscriber->wake_at <= now) Wake(*subscriber);
  }
}

}  // namespace baton
