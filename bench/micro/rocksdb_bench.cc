// The peer of `baton-bench read-modify-write --embedded`: RocksDB's TransactionDB on one thread,
// with the same keys and values. Its options are the defaults, so its log is written and never
// synced.

#include <benchmark/benchmark.h>
#include <rocksdb/utilities/transaction_db.h>

#include <memory>
#include <string>

#include "bench/table.h"
#include "tests/support/temp_dir.h"

namespace baton::bench {
namespace {

constexpr std::uint32_t kKeys = 100'000;
constexpr std::size_t kValueBytes = 100;

rocksdb::Status Load(rocksdb::TransactionDB& db, const Table& table) {
  rocksdb::WriteBatch batch;
  for (std::uint32_t row = 0; row < table.rows(); ++row) {
    rocksdb::Status put = batch.Put(table.At(row).view(), std::string(kValueBytes, 'x'));
    if (!put.ok()) return put;
  }
  return db.Write({}, &batch);
}

// A plain Get would let updates be lost, which Baton's does not.
rocksdb::Status Rewrite(rocksdb::Transaction& transaction, Table::Key key, std::string& value) {
  rocksdb::Status status = transaction.GetForUpdate({}, key.view(), &value);
  if (!status.ok()) return status;
  value.front() ^= 1;
  status = transaction.Put(key.view(), value);
  return status.ok() ? transaction.Commit() : status;
}

void ReadModifyWrite(benchmark::State& state) {
  const TempDir directory;
  rocksdb::Options options;
  options.create_if_missing = true;
  rocksdb::TransactionDB* opened = nullptr;
  rocksdb::Status status = rocksdb::TransactionDB::Open(options, {}, directory.path(), &opened);
  const std::unique_ptr<rocksdb::TransactionDB> db(opened);
  const Table table('v', kKeys);
  if (status.ok()) status = Load(*db, table);

  Random random(1);
  std::string value;
  std::unique_ptr<rocksdb::Transaction> transaction;  // Used again, as RocksDB advises.
  while (status.ok() && state.KeepRunning()) {
    transaction.reset(db->BeginTransaction({}, {}, transaction.release()));
    status = Rewrite(*transaction, table.Any(random), value);
  }
  if (!status.ok()) state.SkipWithError(status.ToString().c_str());
  state.SetItemsProcessed(state.iterations());
}

BENCHMARK(ReadModifyWrite)->UseRealTime();

}  // namespace
}  // namespace baton::bench
