// Workloads in which all clients want the same few counters. Each checks that the counters grew by
// exactly the number of increments that were acknowledged.

#include <string>
#include <utility>

#include "base/counters.h"
#include "base/error.h"
#include "bench/table.h"
#include "bench/workload.h"

namespace baton::bench {
namespace {

class HotRows final : public Workload {
 public:
  explicit HotRows(const Options& options) : counters_('c', options.keys) {}

  KeyRange Range() const override { return counters_.All(); }
  Task<Status> Load(Session& session) override { return counters_.Fill(session, "0"); }

  Task<Outcome> Transact(Client& client) override {
    const Table::Key key = counters_.Any(client.random);
    if (client.random.Below(2) == 0) {
      const Found found = co_await client.session.Get(key.view());
      co_return Outcome{CheckPresent(key.view(), found)};
    }
    Status added = co_await client.session.Add(key.view(), 1);
    if (added.ok()) acknowledged_.Add(Event::kAdds);
    co_return Outcome{std::move(added)};
  }

  Task<Result<Checks>> Verify(Session& session, std::int64_t /*commits*/) override {
    const Result<std::int64_t> sum = co_await counters_.Sum(session);
    BATON_CO_TRY(sum);
    co_return Checks{{"sum", static_cast<std::int64_t>(acknowledged_[Event::kAdds]), *sum}};
  }

 private:
  enum class Event : std::uint8_t { kAdds, kCount };

  const Table counters_;
  Counters<Event> acknowledged_;
};

constexpr std::string_view kHotKey = "bench/hot";

class HotKey : public Workload {
 public:
  KeyRange Range() const override { return KeyRange::Only(kHotKey); }
  Task<Status> Load(Session& session) override { return session.Put(kHotKey, "0"); }

  Task<Outcome> Transact(Client& client) override {
    Status added = co_await client.session.Add(kHotKey, 1);
    co_return Outcome{std::move(added)};
  }

  Task<Result<Checks>> Verify(Session& session, std::int64_t commits) override {
    const Found found = co_await session.Get(kHotKey);
    const Result<std::int64_t> counter = CounterIn(kHotKey, found);
    BATON_CO_TRY(counter);
    co_return Checks{{"counter", commits, *counter}};
  }
};

class HotKeyTxn final : public HotKey {
 public:
  explicit HotKeyTxn(const Options& options) : transaction_{.isolation = options.isolation} {}

  Task<Outcome> Transact(Client& client) override {
    return client.session.Run(transaction_, body_);
  }

 private:
  static Task<Status> Increment(Attempt& attempt) {
    const Found found = co_await attempt.Get(kHotKey, Locking::kWait);
    const Result<std::int64_t> counter = CounterIn(kHotKey, found);
    BATON_CO_TRY(counter);
    const std::string sum = std::to_string(*counter + 1);
    co_return co_await attempt.Put(kHotKey, sum);
  }

  const TransactionOptions transaction_;
  const Body body_ = Increment;
};

}  // namespace

std::unique_ptr<Workload> MakeHotRows(const Options& options) {
  return std::make_unique<HotRows>(options);
}

std::unique_ptr<Workload> MakeHotKey(const Options& /*options*/) {
  return std::make_unique<HotKey>();
}

std::unique_ptr<Workload> MakeHotKeyTxn(const Options& options) {
  return std::make_unique<HotKeyTxn>(options);
}

}  // namespace baton::bench
