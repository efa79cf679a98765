// Workloads that read ranges beside writers, and so show what serializability costs.

#include <chrono>
#include <utility>

#include "base/error.h"
#include "bench/workloads/table_workload.h"

namespace baton::bench {
namespace {

// No workload here adds or removes a key, so every scan knows how many it must see.
Task<Status> ScanRows(Attempt& attempt, const Table& table, std::uint32_t first,
                      std::uint32_t count) {
  std::uint32_t seen = 0;
  const Visitor tally = [&seen](const Item& /*item*/) {
    ++seen;
    return Status();
  };
  BATON_CO_TRY(co_await Walk(attempt, table.Rows(first, count), tally));
  if (seen == count) co_return Status();
  co_return Error(Code::kCorruption, "a scan of {} keys from \"{}\" saw {}", count,
                  table.At(first).view(), seen);
}

class Ssi final : public TableWorkload {
 public:
  using TableWorkload::TableWorkload;

  Task<Outcome> Transact(Client& client) override {
    const std::uint32_t starts = table_.rows() - kSsiScanRows + 1;
    const std::uint32_t read = client.random.Below(starts);
    if (client.random.Below(2) == 0) {
      const Body body = [this, read](Attempt& attempt) {
        return ScanRows(attempt, table_, read, kSsiScanRows);
      };
      co_return co_await client.session.Run(reader_, body);
    }
    const std::uint32_t written = client.random.Below(starts);
    const Body body = [this, read, written](Attempt& attempt) {
      return ScanAndWrite(attempt, read, written);
    };
    co_return co_await client.session.Run(writer_, body);
  }

 private:
  Task<Status> ScanAndWrite(Attempt& attempt, std::uint32_t read, std::uint32_t written) const {
    BATON_CO_TRY(co_await ScanRows(attempt, table_, read, kSsiScanRows));
    BATON_CO_TRY(co_await ScanRows(attempt, table_, written, kSsiScanRows));
    for (std::uint32_t row = written; row < written + kSsiScanRows; ++row) {
      const Table::Key key = table_.At(row);
      BATON_CO_TRY(co_await attempt.Put(key.view(), FillerValue()));
    }
    co_return Status();
  }
};

class Storm final : public TableWorkload {
 public:
  using TableWorkload::TableWorkload;

  std::vector<Role> Roles(int clients) const override {
    const int scanners = (clients * 35 + 42) / 85;  // 35 in 85, rounded.
    return {{"updater", 1, std::chrono::milliseconds(100)},
            {"reader", clients - scanners},
            {"scanner", scanners}};
  }

  Task<Outcome> Transact(Client& client) override {
    const Table::Key key = table_.Any(client.random);
    Body body;
    if (client.role == kUpdater) {
      body = [&key](Attempt& attempt) { return Rewrite(attempt, key); };
    } else if (client.role == kReader) {
      body = [&key](Attempt& attempt) { return Read(attempt, key); };
    } else {
      body = [this](Attempt& attempt) { return ScanRows(attempt, table_, 0, table_.rows()); };
    }
    const TransactionOptions& options = client.role == kUpdater ? writer_ : reader_;
    co_return co_await client.session.Run(options, body);
  }

 private:
  enum RoleIndex : std::uint8_t { kUpdater, kReader, kScanner };

  static Task<Status> Read(Attempt& attempt, Table::Key key) {
    const Found found = co_await attempt.Get(key.view(), Locking::kNone);
    co_return CheckPresent(key.view(), found);
  }
};

}  // namespace

std::unique_ptr<Workload> MakeSsi(const Options& options) { return std::make_unique<Ssi>(options); }

std::unique_ptr<Workload> MakeStorm(const Options& options) {
  return std::make_unique<Storm>(options);
}

}  // namespace baton::bench
