// What one transaction costs the engine in the steady state, on one thread and with its keys in the
// cache. It counts allocations, and fails if there are more than a write needs: its new version,
// and the Overwrite that keeps the old one. scripts/count-instructions runs it to count
// instructions.
//
// With a name, it runs that kind of transaction alone.

#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

#include "base/run_loop.h"
#include "bench/table.h"
#include "txn/database.h"

namespace {

constinit thread_local std::uint64_t allocations = 0;

}  // namespace

// NOLINTBEGIN(cppcoreguidelines-no-malloc)
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}
// NOLINTEND(cppcoreguidelines-no-malloc)

namespace baton::bench {
namespace {

constexpr std::uint32_t kKeys = 10'000;
constexpr std::uint32_t kScanRows = 20;
constexpr std::uint32_t kTransactions = 1000;  // In a round.

template <typename Outcome>
Outcome Checked(Outcome outcome) {
  BATON_CHECK(StatusOf(outcome).ok());
  return outcome;
}

struct RowCounter final : RowSink {
  void Add(std::string_view /*key*/, const EntryView& /*entry*/) override { ++count; }
  void Clear() override { count = 0; }

  std::uint32_t count = 0;
};

// Makes the calls that the server makes. The memory for their arguments is the caller's, so it is
// kept from one to the next, or made before the round.
class Client {
 public:
  Client() {
    for (std::uint32_t row = 0; row < kKeys; ++row) Put(row);
  }

  void BeforeRound() {
    database_->maintenance().Sweep();
    while (scans_.size() < 2 * std::size_t{kTransactions}) {
      scans_.push_back({.range = table_.Rows(AnyRow(), kScanRows)});
    }
  }

  void Get() {
    std::optional<Entry> found;
    BATON_CHECK(database_->one_shots().TryGet(table_.At(AnyRow()).view(), found) && found);
    Recycle(*std::move(found));
  }

  void Put() { Put(AnyRow()); }

  void ReadModifyWrite() {
    const std::uint32_t row = AnyRow();
    Run({}, [&](Transaction& transaction) {
      Recycle(std::move(**Checked(loop_.Wait(transaction.Get(table_.At(row).view())))));
      Write(transaction, row);
    });
  }

  void Scan() {
    Run({.read_only = true}, [&](Transaction& transaction) { ScanRows(transaction); });
  }

  // The writing half of the `ssi` workload.
  void ScanAndWrite() {
    Run({}, [&](Transaction& transaction) {
      ScanRows(transaction);
      ScanRows(transaction);
      const std::uint32_t first = AnyRow();
      for (std::uint32_t row = first; row < first + kScanRows; ++row) Write(transaction, row);
    });
  }

 private:
  std::uint32_t AnyRow() { return random_.Below(kKeys - kScanRows); }

  void Put(std::uint32_t row) {
    put_.key = table_.At(row).view();
    BATON_CHECK(database_->one_shots().TryWrite(put_).has_value());
  }

  template <typename Body>
  void Run(TransactionOptions options, Body body) {
    Transaction transaction(*database_, loop_);
    BATON_CHECK(loop_.Wait(transaction.Begin(std::move(options))).ok());
    body(transaction);
    BATON_CHECK(loop_.Wait(transaction.Commit()).ok());
  }

  void Write(Transaction& transaction, std::uint32_t row) {
    put_.key = table_.At(row).view();
    BATON_CHECK(loop_.Wait(transaction.Write(put_)).ok());
  }

  void ScanRows(Transaction& transaction) {
    RowCounter rows;
    BATON_CHECK(loop_.Wait(transaction.Scan(std::move(scans_.back()), &rows)).ok());
    BATON_CHECK(rows.count == kScanRows);
    scans_.pop_back();
  }

  RunLoop loop_;
  // The ring is large enough that no commit waits for the flusher.
  const std::unique_ptr<Database> database_ = *Checked(
      Database::Open({.log = {.durability = wal::Durability::kNone, .ring_bytes = 128 * kMiB},
                      .background_maintenance = false}));
  const Table table_{'v', kKeys};
  Random random_{1};
  Operation put_ = Operation::Put("", std::string(100, 'x'));
  std::vector<ScanOptions> scans_;
};

struct Kind {
  std::string_view name;
  void (Client::*run)();
  int keys_written;
};

constexpr std::array kKinds = {
    Kind{"get", &Client::Get, 0},
    Kind{"put", &Client::Put, 1},
    Kind{"read-modify-write", &Client::ReadModifyWrite, 1},
    Kind{"scan", &Client::Scan, 0},
    Kind{"scan-and-write", &Client::ScanAndWrite, kScanRows},
};

void RunRound(Client& client, const Kind& kind) {
  for (std::uint32_t i = 0; i < kTransactions; ++i) (client.*kind.run)();
}

// The script counts the instructions inside the function of this name.
[[gnu::noinline]] double CountedRound(Client& client, const Kind& kind) {
  const std::uint64_t before = allocations;
  RunRound(client, kind);
  return static_cast<double>(allocations - before) / kTransactions;
}

bool Measure(const Kind& kind) {
  Client client;
  // Until the thread's list of range stamps is full, and reuses its entries.
  for (std::size_t run = 0; run <= DatabaseOptions().range_stamps; run += kTransactions) {
    client.BeforeRound();
    RunRound(client, kind);
  }
  client.BeforeRound();
  const double counted = CountedRound(client, kind);
  const int needed = 2 * kind.keys_written;
  fmt::print("{:18} {:5.2f} allocations, {:2} needed\n", kind.name, counted, needed);
  return counted <= needed + 0.01;  // A list that is shared by all transactions may have grown.
}

}  // namespace
}  // namespace baton::bench

int main(int argc, char** argv) {
  int measured = 0;
  bool frugal = true;
  for (const baton::bench::Kind& kind : baton::bench::kKinds) {
    if (argc > 1 && kind.name != argv[1]) continue;
    frugal = baton::bench::Measure(kind) && frugal;
    ++measured;
  }
  if (measured == 0) fmt::print(stderr, "no kind of transaction is named {}\n", argv[1]);
  return measured > 0 && frugal ? EXIT_SUCCESS : EXIT_FAILURE;
}
