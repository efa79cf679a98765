#include "txn/lock/work_queues.h"

#include <algorithm>
#include <boost/intrusive/list.hpp>
#include <chrono>
#include <set>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "txn/common/range_index.h"
#include "txn/lock/deadlines.h"
#include "txn/lock/wakeup.h"

namespace baton {
namespace {

constexpr std::size_t kQueuesMax = 16'384;
constexpr auto kForgetAfter = std::chrono::seconds(10);
// Bounds how long a queue's lock is held.
constexpr int kLeavesPerBookmark = 64;
// Beyond this, a queue forgets its list and moves its bookmark back instead.
constexpr std::size_t kListedBytesMax = 4 * kMiB;
// Each may list this much whatever the others have taken.
constexpr std::size_t kListedBytesEachQueue = 2 * kKiB;

std::size_t ListedBytesOf(std::string_view key) { return 80 + key.size(); }

}  // namespace

struct WorkQueues::Waiter : boost::intrusive::list_base_hook<>, Timed {
  Waiter(Executor& executor, const WriteSet& writes) : wakeup(executor), own(writes) {}

  Wakeup wakeup;
  const WriteSet& own;
};

struct WorkQueues::Queue {
  auto identity() const { return std::tie(range.start, range.end, reverse); }

  void Wake(Waiter& waiter) {
    waiters.erase(waiters.iterator_to(waiter));
    deadlines.Remove(waiter);
    waiter.wakeup.Fire();
  }

  void WakeOneFor(std::string_view key) {
    for (Waiter& waiter : waiters) {
      const KeyWrite* const own = waiter.own.Find(key);
      if (own == nullptr || !own->Withholds()) return Wake(waiter);
    }
  }

  // Gives the bytes that the list took.
  std::size_t Rewind() {
    if (!listed.empty()) rest.RestartAt(reverse ? *listed.rbegin() : *listed.begin(), reverse);
    listed.clear();
    return std::exchange(listed_bytes, 0);
  }

  const KeyRange range;
  const bool reverse;
  Instant last_used;
  std::uint64_t offers;
  KeyRange rest = range;                      // From the bookmark on.
  std::set<std::string, std::less<>> listed;  // Offered since the bookmark passed them.
  std::size_t listed_bytes = 0;
  std::mutex mutex;
  boost::intrusive::list<Waiter> waiters;
  Deadlines<Waiter> deadlines;
  int users = 0;  // Coroutines inside AwaitOffer, which need the queue to stay.
  bool forgotten = false;
};

struct WorkQueues::Directory {
  std::vector<Queue*> queues;  // Sorted by identity.
  RangeIndex<Queue> by_key{queues};
};

WorkQueues::WorkQueues(Store& store, const Clock& clock, WaitStats& stats)
    : store_(store), clock_(clock), stats_(stats) {}

WorkQueues::~WorkQueues() {
  const std::unique_ptr<const Directory> directory(directory_.load());
  if (directory == nullptr) return;
  for (const Queue* queue : directory->queues) delete queue;
}

WorkQueues::Queue* WorkQueues::Find(const KeyRange& range, bool reverse) const {
  const Directory* const directory = directory_.load();
  if (directory == nullptr) return nullptr;
  const auto sought = std::tie(range.start, range.end, std::as_const(reverse));
  const auto found = std::ranges::lower_bound(directory->queues, sought, {}, &Queue::identity);
  return found != directory->queues.end() && (*found)->identity() == sought ? *found : nullptr;
}

void WorkQueues::Publish(std::vector<Queue*> queues) {
  std::unique_ptr<Directory> next;
  if (!queues.empty()) next = std::make_unique<Directory>(Directory{std::move(queues)});
  if (const Directory* old = directory_.exchange(next.release())) store_.reclaimer().Retire(old);
}

Status WorkQueues::Register(const KeyRange& range, bool reverse) {
  const EpochGuard guard;
  const std::scoped_lock lock(directory_mutex_);
  if (Find(range, reverse) != nullptr) return {};
  std::vector<Queue*> queues;
  if (const Directory* directory = directory_.load()) queues = directory->queues;
  if (queues.size() >= kQueuesMax) {
    return Error(Code::kOverloaded, "workers are already waiting on the limit of {} ranges",
                 kQueuesMax);
  }
  // Counting from the time keeps a bookmark of a forgotten queue from matching its successor.
  const Instant now = clock_.Now();
  auto* const queue =
      new Queue{range, reverse, now, static_cast<std::uint64_t>(now.time_since_epoch().count())};
  queues.insert(std::ranges::lower_bound(queues, queue->identity(), {}, &Queue::identity), queue);
  Publish(std::move(queues));
  return {};
}

std::optional<WorkQueues::Bookmark> WorkQueues::FindBookmark(const KeyRange& range, bool reverse,
                                                             const KeyRange& left) {
  using enum Bookmark::Kind;
  const EpochGuard guard;
  Queue* const queue = Find(range, reverse);
  if (queue == nullptr) return std::nullopt;
  // Under the lock, a key that becomes available behind the cursor is offered after we are done.
  const std::scoped_lock lock(queue->mutex);
  if (queue->forgotten) return std::nullopt;
  queue->last_used = clock_.Now();
  if (const std::string* const key = FirstListed(*queue, left)) {
    return Bookmark{kOneKey, KeyRange::Only(*key), queue->offers};
  }
  if (!MoveBookmark(*queue)) return Bookmark{kNotFound, {}, queue->offers};
  return Bookmark{kRest, queue->rest.Intersect(left), queue->offers};
}

bool WorkQueues::IsAvailable(const Record* record) const {
  if (record == nullptr || Record::IsHeld(record->lock.load())) return false;
  const Version& job = record->newest();
  return job.present() && !job.IsDelayed(clock_);
}

const std::string* WorkQueues::FirstListed(Queue& queue, const KeyRange& left) {
  auto& listed = queue.listed;
  while (true) {
    auto key = listed.lower_bound(queue.reverse ? left.end : left.start);
    if (queue.reverse && left.end.empty()) key = listed.end();
    if (key == (queue.reverse ? listed.begin() : listed.end())) return nullptr;
    if (queue.reverse) --key;
    if (IsAvailable(store_.index().Find(*key))) return &*key;
    queue.listed_bytes -= ListedBytesOf(*key);
    listed_bytes_ -= ListedBytesOf(*key);
    listed.erase(key);
  }
}

bool WorkQueues::MoveBookmark(Queue& queue) const {
  Index::Cursor cursor(store_.index(), queue.rest, queue.reverse);
  for (int leaves = 0; leaves < kLeavesPerBookmark && !cursor.done(); ++leaves) {
    const std::span<Record* const> records = cursor.Next();
    const auto available =
        std::ranges::find_if(records, [this](const Record* record) { return IsAvailable(record); });
    if (available != records.end()) {
      queue.rest.RestartAt((*available)->key(), queue.reverse);
      return true;
    }
    if (records.empty()) {
      --leaves;  // The bookmark must get on, if it is to be asked again.
    } else {
      queue.rest.ResumeAfter(records.back()->key(), queue.reverse);
    }
  }
  return cursor.done();
}

Task<> WorkQueues::AwaitOffer(const KeyRange& range, bool reverse, std::uint64_t offers,
                              Instant deadline, const WriteSet& own, const Caller& caller) {
  if (caller.flow_control != nullptr) caller.flow_control->OnWait();
  Waiter waiter(*caller.executor, own);
  waiter.deadline = deadline;
  Queue* queue = nullptr;
  {
    const EpochGuard guard;
    queue = Find(range, reverse);
    if (queue == nullptr) co_return;
    const std::scoped_lock lock(queue->mutex);
    if (queue->forgotten || queue->offers != offers) co_return;
    queue->waiters.push_back(waiter);
    queue->deadlines.Add(waiter);
    ++queue->users;
  }
  {
    const WaitStats::Timer timer(stats_, WaitKind::kWork);
    const std::stop_callback on_stop(caller.stop, [queue, &waiter] {
      const std::scoped_lock lock(queue->mutex);
      if (waiter.is_pending()) queue->Wake(waiter);
    });
    co_await waiter.wakeup.Wait();
  }
  const EpochGuard guard;
  const std::scoped_lock lock(queue->mutex);
  --queue->users;
  queue->last_used = clock_.Now();
}

void WorkQueues::Offer(std::string_view key) {
  const Directory* const directory = directory_.load();
  if (directory == nullptr) return;
  directory->by_key.ForEachContaining(key, [this, key](Queue& queue) {
    const std::scoped_lock lock(queue.mutex);
    ++queue.offers;
    if (!queue.forgotten && !queue.rest.Contains(key) && queue.listed.emplace(key).second) {
      queue.listed_bytes += ListedBytesOf(key);
      listed_bytes_ += ListedBytesOf(key);
      if (listed_bytes_ > kListedBytesMax && queue.listed_bytes > kListedBytesEachQueue) {
        listed_bytes_ -= queue.Rewind();
      }
    }
    queue.WakeOneFor(key);
  });
}

void WorkQueues::PassOn(std::string_view key) {
  const Directory* const directory = directory_.load();
  if (directory == nullptr) return;
  directory->by_key.ForEachContaining(key, [key](Queue& queue) {
    const std::scoped_lock lock(queue.mutex);
    queue.WakeOneFor(key);
  });
}

void WorkQueues::OfferAll(const KeyRange& range) {
  const Directory* const directory = directory_.load();
  if (directory == nullptr) return;
  for (Queue* const queue : directory->queues) {
    if (queue->range.Intersect(range).empty()) continue;
    const std::scoped_lock lock(queue->mutex);
    ++queue->offers;
    while (!queue->waiters.empty()) queue->Wake(queue->waiters.front());
  }
}

void WorkQueues::Tick() {
  if (!active()) return;
  const EpochGuard guard;
  const std::scoped_lock directory_lock(directory_mutex_);
  if (!active()) return;
  const Instant now = clock_.Now();

  std::vector<Queue*> kept;
  std::vector<Queue*> forgotten;
  for (Queue* const queue : directory_.load()->queues) {
    const std::scoped_lock lock(queue->mutex);
    while (Waiter* const overdue = queue->deadlines.FirstDue(now)) queue->Wake(*overdue);
    queue->forgotten = queue->users == 0 && now - queue->last_used > kForgetAfter;
    if (queue->forgotten) listed_bytes_ -= queue->Rewind();
    (queue->forgotten ? forgotten : kept).push_back(queue);
  }
  if (forgotten.empty()) return;
  Publish(std::move(kept));
  for (const Queue* queue : forgotten) store_.reclaimer().Retire(queue);
}

}  // namespace baton
