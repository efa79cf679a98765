// The commit pipeline on a log in memory, without a lock table or a Database.

#include "txn/commit/pipeline.h"

#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <string>

#include "base/run_loop.h"
#include "tests/support/assertions.h"
#include "tests/support/test_store.h"
#include "txn/commit/commit_record.h"
#include "txn/recovery/loader.h"

namespace baton {
namespace {

class MapTable final : public SystemTable {
 public:
  void Put(std::string_view key, std::string_view value, Position /*commit*/,
           UnixMillis /*expires_at*/) override {
    rows[std::string(key)] = value;
  }
  void Erase(std::string_view key) override { rows.erase(std::string(key)); }
  std::size_t shard_count() const override { return 0; }
  void VisitShard(std::size_t /*number*/, const Visitor& /*visit*/) const override {}
  void VisitKey(std::string_view /*key*/, const Visitor& /*visit*/) const override {}
  std::uint64_t count() const override { return rows.size(); }

  std::map<std::string, std::string> rows;
};

class PipelineAlone : public testing::Test, protected TestStore {
 protected:
  Result<Position> Write(Record& record, std::optional<std::string_view> value,
                         const ReadsToValidate* reads = nullptr) {
    WriteBatch batch;
    batch.writes.push_back({&record, Version::Make(value)});
    return loop_.Wait(pipeline_.Commit(batch, reads, loop_));
  }

  RunLoop loop_;
  DurableHorizon durable_{waits};
  std::unique_ptr<wal::Log> log_ =
      wal::Log::OpenInMemory(100, {.durability = wal::Durability::kNone}, durable_, waits);
  MapTable table_;
  SystemTables tables_{table_, leases};
  RangeStamps range_stamps_{8};
  WatchedKeys watched_;
  Conflicts conflicts_;
  Validator validator_{{store, range_stamps_, watched_, log_->inserter(), conflicts_, waits}};
  Leadership leadership_{clock, waits};
  CommitPipeline pipeline_{{*log_, store, tables_, leases, validator_, leadership_, clock}};
};

TEST_F(PipelineAlone, InstallsEachVersionAtTheEndOfItsRecord) {
  Record& record = RecordOf("k");
  const Position first = Must(Write(record, "1"));
  const Position second = Must(Write(record, "2"));
  EXPECT_EQ(second, log_->inserter().tail());
  EXPECT_EQ(durable_.position(), second);
  EXPECT_FALSE(record.VisibleAt(first - 1).present());
  EXPECT_EQ(record.VisibleAt(second - 1).value(), "1");
  EXPECT_EQ(record.VisibleAt(second).value(), "2");
  EXPECT_EQ(pipeline_.events()[CommitPipeline::Event::kCommits], 2U);
}

TEST_F(PipelineAlone, CommitThatFailsValidationLeavesNoVersionAndNoIntent) {
  SnapshotRegistry registry;
  const Snapshot snapshot = registry.Pin([this] { return log_->inserter().Visible(); });
  ReadSet read_set(*limits);
  read_set.Add("k");
  Record& record = RecordOf("k");
  ASSERT_OK(Write(record, "theirs"));

  const ReadsToValidate reads{read_set, snapshot};
  EXPECT_ERROR(Write(record, "ours", &reads), Code::kConflict);
  EXPECT_EQ(record.newest().value(), "theirs");
  EXPECT_EQ(record.SeenAt(record.newest().commit).overwrite, nullptr);
  EXPECT_EQ(durable_.position(), log_->inserter().tail());
}

TEST_F(PipelineAlone, RowsOfAnotherSpaceGoToWhicheverTableIsGivenForIt) {
  Record& record = RecordOf("k", KeySpace::kIdempotency);
  ASSERT_OK(Write(record, "committed"));
  EXPECT_EQ(table_.rows.at("k"), "committed");
  EXPECT_FALSE(record.newest().present());
  ASSERT_OK(Write(record, std::nullopt));
  EXPECT_EQ(table_.count(), 0U);

  std::string committed;
  BeginCommitRecord(committed, 1);
  AppendMutation(committed, {Mutation::Kind::kPut, KeySpace::kIdempotency, "k", "applied"});
  Loader loader(store, tables_, leases, clock, 1);
  Applier& applier = loader;
  ASSERT_OK(applier.Apply(committed, 7));
  EXPECT_ERROR(applier.Apply(committed.substr(0, 5), 8), Code::kCorruption);
  loader.Finish();
  EXPECT_EQ(table_.rows.at("k"), "applied");
  EXPECT_EQ(store.key_count(), 0U);
}

}  // namespace
}  // namespace baton
