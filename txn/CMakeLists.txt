find_package(Boost CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)

baton_library(baton_txn
  SOURCES autocommit.cc database.cc evaluation.cc expiry.cc maintenance.cc one_shot.cc reading.cc
          transaction.cc transaction_commit.cc transaction_locking.cc transaction_reads.cc
          transaction_retry.cc transaction_writes.cc waiting.cc write_alone.cc
          commit/commit_record.cc commit/idempotency_record.cc commit/idempotency_table.cc
          commit/pipeline.cc commit/write.cc commit/write_set.cc common/limits.cc
          common/memory_limit.cc lifetime/clock_steps.cc lock/deadlock.cc lock/lock_table.cc
          lock/lock_table_ranges.cc lock/own_keys.cc lock/range_locks.cc lock/retry_token.cc
          lock/wakeup.cc lock/work_queues.cc recovery/checkpointer.cc recovery/data_directory.cc
          recovery/loader.cc recovery/recovery.cc recovery/scrubber.cc recovery/tier_writer.cc
          ssi/range_stamps.cc ssi/read_set.cc ssi/snapshots.cc ssi/validator.cc ssi/watched_keys.cc
          watch/change_feed.cc watch/watch.cc
  PUBLIC baton_storage baton_wal Boost::headers absl::inlined_vector)
