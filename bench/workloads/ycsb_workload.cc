// The six core mixes of the Yahoo! Cloud Serving Benchmark, on records of one 100-byte field.

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/error.h"
#include "bench/frontier.h"
#include "bench/table.h"
#include "bench/workload.h"

namespace baton::bench {
namespace {

enum class YcsbStep : std::uint8_t { kRead, kReadLatest, kScan, kUpdate, kInsert, kRewrite };

struct YcsbMix {
  std::string_view name;
  YcsbStep reading;
  YcsbStep writing;
  std::uint32_t writing_percent;
};

constexpr auto kYcsbMixes = std::to_array<YcsbMix>({
    {"ycsb-a", YcsbStep::kRead, YcsbStep::kUpdate, 50},
    {"ycsb-b", YcsbStep::kRead, YcsbStep::kUpdate, 5},
    {"ycsb-c", YcsbStep::kRead, YcsbStep::kUpdate, 0},
    {"ycsb-d", YcsbStep::kReadLatest, YcsbStep::kInsert, 5},
    {"ycsb-e", YcsbStep::kScan, YcsbStep::kInsert, 5},
    {"ycsb-f", YcsbStep::kRead, YcsbStep::kRewrite, 50},
});

constexpr std::uint32_t kYcsbScanRowsMax = 100;
constexpr std::size_t kDeletesPerBatch = 1000;
// A prime above any number of rows, so multiplying by it permutes them.
constexpr std::uint64_t kScatter = 2'654'435'761;

class Ycsb final : public Workload {
 public:
  explicit Ycsb(const Options& options)
      : mix_(*std::ranges::find(kYcsbMixes, options.workload, &YcsbMix::name)),
        table_('y', options.keys),
        loaded_(options.loaded),
        transaction_{.isolation = options.isolation},
        popularity_(options.keys, Zipf::kYcsbExponent),
        frontier_(options.keys) {}

  KeyRange Range() const override { return From(0); }

  Task<Status> Load(Session& session) override {
    BATON_CO_TRY(co_await table_.Provide(session, loaded_));
    if (mix_.writing != YcsbStep::kInsert) co_return Status();
    co_return co_await DeleteEarlierInserts(session);
  }

  Task<Outcome> Transact(Client& client) override {
    const bool writes = client.random.Below(100) < mix_.writing_percent;
    const std::uint32_t rank = popularity_.Draw(client.random);
    // Popular keys are scattered, or they would share a few nodes of the index.
    const auto row = static_cast<std::uint32_t>(rank * kScatter % table_.rows());
    Session& session = client.session;
    switch (writes ? mix_.writing : mix_.reading) {
      case YcsbStep::kRead:
        return Read(session, table_.At(row));
      case YcsbStep::kReadLatest:
        return Read(session, table_.At(frontier_.complete() - 1 - rank));
      case YcsbStep::kScan:
        return Scan(session, row, 1 + client.random.Below(kYcsbScanRowsMax));
      case YcsbStep::kUpdate:
        return Update(session, table_.At(row));
      case YcsbStep::kInsert:
        return Insert(session);
      case YcsbStep::kRewrite:
        break;
    }
    return ReadModifyWrite(session, table_.At(row));
  }

  Task<Result<Checks>> Verify(Session& session, std::int64_t /*commits*/) override {
    if (mix_.writing != YcsbStep::kInsert) co_return Checks();
    Check inserted{"inserted", frontier_.complete() - table_.rows()};
    const Visitor count = [&inserted](const Item& /*item*/) {
      ++inserted.found;
      return Status();
    };
    BATON_CO_TRY(co_await Walk(session, From(table_.rows()), count));
    co_return Checks{inserted};
  }

 private:
  // To the end of the table, with the rows that are inserted.
  KeyRange From(std::uint32_t row) const { return table_.Rows(row, Table::kRowsMax - row); }

  Task<Status> DeleteEarlierInserts(Session& session) const {
    std::vector<OneShot> batches;
    const Visitor collect = [&batches](const Item& item) {
      if (batches.empty() || batches.back().operations.size() == kDeletesPerBatch) {
        batches.emplace_back();
      }
      batches.back().operations.push_back(Operation::Delete(item.key));
      return Status();
    };
    BATON_CO_TRY(co_await Walk(session, From(table_.rows()), collect));
    for (OneShot& batch : batches) BATON_CO_TRY(co_await session.Apply(std::move(batch)));
    co_return Status();
  }

  static Task<Outcome> Read(Session& session, Table::Key key) {
    const Found found = co_await session.Get(key.view());
    co_return Outcome{CheckPresent(key.view(), found)};
  }

  Task<Outcome> Scan(Session& session, std::uint32_t row, std::uint32_t limit) const {
    const std::uint32_t least = std::min(limit, frontier_.complete() - row);
    ScanOptions options{.range = From(row), .limit = limit};
    const Result<std::vector<Item>> items = co_await session.Scan(std::move(options));
    if (!items.ok()) co_return Outcome{items.status()};
    const bool whole = items->size() >= least && items->size() <= limit &&
                       (*items)[least - 1].key == table_.At(row + least - 1).view();
    if (whole) co_return Outcome();
    co_return Outcome{Error(Code::kCorruption, "a scan of {} keys from \"{}\" saw the wrong ones",
                            limit, table_.At(row).view())};
  }

  static Task<Outcome> Update(Session& session, Table::Key key) {
    Status put = co_await session.Put(key.view(), FillerValue());
    co_return Outcome{std::move(put)};
  }

  Task<Outcome> Insert(Session& session) {
    const std::uint32_t row = frontier_.Claim();
    if (row >= Table::kRowsMax) {
      co_return Outcome{Error(Code::kOutOfRange, "a table holds only {} keys", Table::kRowsMax)};
    }
    const Outcome outcome = co_await Update(session, table_.At(row));
    if (outcome.status.ok()) frontier_.Acknowledge(row);
    co_return outcome;
  }

  Task<Outcome> ReadModifyWrite(Session& session, Table::Key key) const {
    const Body body = [&key](Attempt& attempt) { return Rewrite(attempt, key); };
    co_return co_await session.Run(transaction_, body);
  }

  const YcsbMix mix_;
  const Table table_;
  const bool loaded_;
  const TransactionOptions transaction_;
  const Zipf popularity_;
  Frontier frontier_;
};

}  // namespace

std::unique_ptr<Workload> MakeYcsb(const Options& options) {
  return std::make_unique<Ycsb>(options);
}

}  // namespace baton::bench
