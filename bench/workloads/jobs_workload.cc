// A job queue. Producers number jobs from a counter, and consumers each take the first job that
// nobody holds. In the end every job must have been taken once, or still be in the queue.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "bench/table.h"
#include "bench/workload.h"

namespace baton::bench {
namespace {

constexpr std::string_view kLastId = "bench/jobs/last";
constexpr std::string_view kQueue = "bench/jobs/queue/";

constexpr int kProducers = 4;
constexpr std::uint32_t kBatchJobs = 100;
constexpr std::chrono::milliseconds kProducerPeriod{1};
// Enqueueing is far cheaper than taking, so unchecked producers would only measure a growing queue.
constexpr std::int64_t kBacklogMax = 2000;
constexpr std::chrono::milliseconds kWaitForJob{100};

// How often each job has turned up.
//
// Threads: any method, from any thread.
class Ledger {
 public:
  void Note(std::int64_t id) {
    const std::scoped_lock lock(mutex_);
    ids_.push_back(id);
  }

  // Against the jobs from 1 to `enqueued`.
  Checks Audit(std::int64_t enqueued) {
    const std::scoped_lock lock(mutex_);
    std::ranges::sort(ids_);
    const auto repeats = std::ranges::unique(ids_);
    const std::int64_t repeated = std::ssize(repeats);
    ids_.erase(repeats.begin(), repeats.end());
    const std::int64_t known = std::ranges::count_if(
        ids_, [enqueued](std::int64_t id) { return id >= 1 && id <= enqueued; });
    return {{"jobs", enqueued, known},
            {"repeated_jobs", 0, repeated},
            {"unknown_jobs", 0, std::ssize(ids_) - known}};
  }

 private:
  std::mutex mutex_;
  std::vector<std::int64_t> ids_;
};

Result<std::int64_t> IdOf(const Item& job) {
  return ParseInteger(std::string_view(job.key).substr(kQueue.size()));
}

class Jobs final : public Workload {
 public:
  explicit Jobs(const Options& options) : transaction_{.isolation = options.isolation} {}

  std::vector<Role> Roles(int clients) const override {
    return {{"producer", kProducers, kProducerPeriod}, {"consumer", clients}};
  }

  KeyRange Range() const override { return take_.range; }

  Task<Status> Load(Session& session) override {
    OneShot reset;
    reset.operations.push_back(Operation::Delete(std::string(kLastId)));
    const Visitor drop = [&reset](const Item& job) {
      reset.operations.push_back(Operation::Delete(job.key));
      return Status();
    };
    BATON_CO_TRY(co_await Walk(session, take_.range, drop));
    co_return co_await session.Apply(std::move(reset));
  }

  Task<Outcome> Transact(Client& client) override {
    return client.role == kProducer ? Produce(client.session) : Consume(client.session);
  }

  Task<Result<Checks>> Verify(Session& session, std::int64_t /*commits*/) override {
    const Visitor note = [this](const Item& job) {
      const Result<std::int64_t> id = IdOf(job);
      if (id.ok()) ledger_.Note(*id);
      return id.status();
    };
    BATON_CO_TRY(co_await Walk(session, take_.range, note));
    co_return ledger_.Audit(enqueued_);
  }

 private:
  enum RoleIndex : std::uint8_t { kProducer, kConsumer };

  Task<Outcome> Produce(Session& session) {
    if (enqueued_ - taken_ >= kBacklogMax) co_return Outcome{.idle = true};
    OneShot batch;
    for (std::uint32_t job = 0; job < kBatchJobs; ++job) {
      batch.operations.push_back(Operation::Add(std::string(kLastId), 1));
      batch.operations.push_back(Operation::Put(std::string(kQueue), FillerValue()));
      batch.operations.back().suffix_from = 2 * job;
    }
    Status applied = co_await session.Apply(std::move(batch));
    if (applied.ok()) enqueued_ += kBatchJobs;
    co_return Outcome{std::move(applied)};
  }

  Task<Outcome> Consume(Session& session) {
    std::optional<std::int64_t> id;
    const Body body = [this, &id](Attempt& attempt) { return Take(attempt, id); };
    Outcome outcome = co_await session.Run(transaction_, body);
    if (!outcome.status.ok()) co_return outcome;
    outcome.idle = !id;
    if (id) {
      ledger_.Note(*id);
      ++taken_;
    }
    co_return outcome;
  }

  Task<Status> Take(Attempt& attempt, std::optional<std::int64_t>& taken) const {
    taken.reset();
    Result<Page> page = co_await attempt.ScanPage(take_);
    BATON_CO_TRY(page);
    if (page->items.empty()) co_return Status();
    const Result<std::int64_t> id = IdOf(page->items.front());
    BATON_CO_TRY(id);
    taken = *id;
    co_return co_await attempt.Delete(page->items.front().key);
  }

  const TransactionOptions transaction_;
  const ScanOptions take_{.range = KeyRange::Prefix(kQueue),
                          .limit = 1,
                          .locking = Locking::kSkipLocked,
                          .wait = kWaitForJob};
  std::atomic<std::int64_t> enqueued_ = 0;  // Both count what was acknowledged.
  std::atomic<std::int64_t> taken_ = 0;
  Ledger ledger_;
};

}  // namespace

std::unique_ptr<Workload> MakeJobs(const Options& options) {
  return std::make_unique<Jobs>(options);
}

}  // namespace baton::bench
