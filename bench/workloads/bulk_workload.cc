// Every commit adds new keys, so the index, the log and the tier all grow as fast as they can.

#include <string>
#include <utility>

#include "base/error.h"
#include "bench/table.h"
#include "bench/workload.h"

namespace baton::bench {
namespace {

constexpr std::uint64_t kKeysPerCommit = 100;
constexpr std::string_view kRunsKey = "bench/bulk-runs";

void AppendBigEndian(std::string& key, std::uint64_t number, int bytes) {
  while (bytes-- > 0) key += static_cast<char>(number >> (8 * bytes));
}

// A key is "bench/b/", and then the run, the client and the row, in 2, 3 and 4 bytes.
class BulkInsert final : public Workload {
 public:
  KeyRange Range() const override { return KeyRange::Prefix(prefix_); }
  std::uint64_t KeysPerCommit() const override { return kKeysPerCommit; }

  // A prefix of its own makes the keys new, without a sweep of the last run's to disturb this one.
  Task<Status> Load(Session& session) override {
    BATON_CO_TRY(co_await session.Add(kRunsKey, 1));
    const Found found = co_await session.Get(kRunsKey);
    const Result<std::int64_t> run = CounterIn(kRunsKey, found);
    BATON_CO_TRY(run);
    AppendBigEndian(prefix_, *run, 2);
    co_return Status();
  }

  Task<Outcome> Transact(Client& client) override {
    OneShot batch;
    batch.operations.reserve(kKeysPerCommit);
    for (std::uint64_t i = 0; i < kKeysPerCommit; ++i) {
      std::string key = prefix_;
      AppendBigEndian(key, client.index, 3);
      AppendBigEndian(key, client.transactions * kKeysPerCommit + i, 4);
      batch.operations.push_back(Operation::Put(std::move(key), "12345678"));
    }
    Status applied = co_await client.session.Apply(std::move(batch));
    co_return Outcome{std::move(applied)};
  }

  Task<Result<Checks>> Verify(Session& session, std::int64_t commits) override {
    Check keys{"keys", commits * std::int64_t{kKeysPerCommit}};
    const Visitor count = [&keys](const Item& /*item*/) {
      ++keys.found;
      return Status();
    };
    BATON_CO_TRY(co_await Walk(session, Range(), count));
    co_return Checks{keys};
  }

 private:
  std::string prefix_ = "bench/b/";
};

}  // namespace

std::unique_ptr<Workload> MakeBulkInsert(const Options& /*options*/) {
  return std::make_unique<BulkInsert>();
}

}  // namespace baton::bench
