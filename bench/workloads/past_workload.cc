// Reads of the past, of keys that writers keep replacing, so that the newest version is no answer.

#include <atomic>
#include <chrono>
#include <future>
#include <limits>
#include <vector>

#include "base/error.h"
#include "baton/client.h"
#include "bench/answer.h"
#include "bench/aside.h"
#include "bench/interrupts.h"
#include "bench/table.h"
#include "bench/workload.h"
#include "bench/workloads/write_journal.h"

namespace baton::bench {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr int kSteadyWriters = 32;
constexpr int kLeadInWriters = 256;  // They help until --lead-in-writes is reached.
// How far the server's stamps may stray from this process's clock, over the span of --ago.
constexpr std::chrono::milliseconds kClockSlack = 100ms;

class PastRead final : public Workload {
 public:
  explicit PastRead(const Options& options)
      : table_('p', options.keys),
        ago_(std::chrono::round<std::chrono::milliseconds>(options.ago)),
        lead_in_writes_min_(options.lead_in_writes),
        journal_(table_) {}

  KeyRange Range() const override { return table_.All(); }
  Task<Status> Load(Session& session) override { return table_.Fill(session, FillerValue()); }

  Status LeadIn(Store& store) override {
    library_ = store.library();
    StartWriters(store, kSteadyWriters, std::numeric_limits<std::uint64_t>::max());
    StartWriters(store, kLeadInWriters, lead_in_writes_min_);
    Status led = AwaitLeadIn();
    if (led.ok()) led = ReadFirst(store);
    if (!led.ok()) BATON_TRY(StopWriters());
    led_in_at_ = steady_clock::now();
    lead_in_writes_ = writes_;
    return led;
  }

  Task<Outcome> Transact(Client& client) override {
    const Result<bool> replaced = co_await Read(client.random.Below(table_.rows()));
    if (replaced.ok() && *replaced) replaced_reads_.fetch_add(1, std::memory_order_relaxed);
    co_return Outcome{StatusOf(replaced)};
  }

  Result<Figures> Finish() override {
    const Seconds run = steady_clock::now() - led_in_at_;
    const double rate = static_cast<double>(writes_ - lead_in_writes_) / run.count();
    BATON_TRY(StopWriters());
    return Figures{{"first_read_us", first_read_ / 1us},
                   {"lead_in_writes", lead_in_writes_},
                   {"replaced_reads", replaced_reads_.load()},
                   {"writes_per_s", static_cast<std::uint64_t>(rate)}};
  }

 private:
  void StartWriters(Store& store, int count, std::uint64_t until_writes) {
    const auto write = [this, until_writes](Session& /*session*/) { return Write(until_writes); };
    for (int i = 0; i < count; ++i) writers_.push_back(RunAside<Status>(store, write));
  }

  Status StopWriters() {
    stopping_ = true;
    Status failure;
    for (std::future<Status>& writer : writers_) {
      if (const Status wrote = writer.get(); failure.ok()) failure = wrote;
    }
    return failure;
  }

  Task<Status> Write(std::uint64_t until_writes) {
    while (!stopping_ && writes_ < until_writes) {
      const std::uint64_t number = journal_.Begin(steady_clock::now());
      Answer<Result<Commit>> answer;
      library_->PutAsync(journal_.KeyOf(number).str(), WriteJournal::ValueOf(number),
                         answer.Setter());
      const Result<Commit> commit = co_await answer;
      if (!commit.ok()) stopping_ = true;
      BATON_CO_TRY(commit);
      journal_.Acknowledge(number, commit->version, steady_clock::now());
      ++writes_;
    }
    co_return Status();
  }

  // Until no read can reach back to before the keys were loaded.
  Status AwaitLeadIn() const {
    const Instant end = steady_clock::now() + ago_ + kClockSlack;
    while (steady_clock::now() < end || writes_ < lead_in_writes_min_) {
      if (stopping_ || !SleepUnlessInterrupted(steady_clock::now() + 20ms)) {
        return Error(Code::kAborted, "the run was interrupted in its lead-in");
      }
    }
    return {};
  }

  // The server indexes its recent log only when a read first needs it. That is a figure of its own,
  // or the rate would depend on the length of the window.
  Status ReadFirst(Store& store) {
    const Instant began = steady_clock::now();
    const auto read = [this](Session& /*session*/) { return Read(0); };
    BATON_TRY(RunAside<Result<bool>>(store, read).get());
    first_read_ = steady_clock::now() - began;
    return {};
  }

  // Gives whether the key has been written since.
  Task<Result<bool>> Read(std::uint32_t row) {
    const Table::Key key = table_.At(row);
    const Instant earliest = steady_clock::now() - ago_ - kClockSlack;
    Answer<Found> answer;
    library_->GetAtAsync(key.str(), When::Ago(ago_), answer.Setter());
    const Found found = co_await answer;
    BATON_CO_TRY(CheckPresent(key.view(), found));
    co_return journal_.Judge(row, **found, earliest, steady_clock::now() - ago_ + kClockSlack);
  }

  const Table table_;
  const std::chrono::milliseconds ago_;
  const std::uint64_t lead_in_writes_min_;
  client::Client* library_ = nullptr;
  WriteJournal journal_;
  std::atomic<bool> stopping_ = false;
  std::atomic<std::uint64_t> writes_ = 0;  // Acknowledged.
  std::atomic<std::uint64_t> replaced_reads_ = 0;

  // For the store's owner only.
  std::vector<std::future<Status>> writers_;
  std::chrono::nanoseconds first_read_{0};
  Instant led_in_at_;
  std::uint64_t lead_in_writes_ = 0;
};

}  // namespace

std::unique_ptr<Workload> MakePastRead(const Options& options) {
  return std::make_unique<PastRead>(options);
}

}  // namespace baton::bench
