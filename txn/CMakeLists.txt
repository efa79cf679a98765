find_package(Boost CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)

baton_library(baton_txn
  SOURCES autocommit.cc committer.cc database.cc follower_applier.cc listing.cc maintenance.cc
          one_shot.cc one_shot_attempt.cc transaction.cc usage.cc
          commit/commit_record.cc commit/condition.cc commit/fingerprint.cc
          commit/idempotency_claim.cc
          commit/idempotency_record.cc commit/idempotency_table.cc commit/large_commits.cc
          commit/lease_table.cc commit/one_shot_evaluation.cc commit/one_shot_steps.cc
          commit/pipeline.cc commit/versioned_puts.cc commit/write.cc
          commit/write_set.cc common/leadership.cc common/limits.cc common/memory_limit.cc
          common/reply_charge.cc
          history/change_reader.cc history/history.cc history/history_listing.cc
          history/past_reader.cc lifetime/clock_steps.cc lifetime/expirer.cc lifetime/lessor.cc
          lock/deadlock.cc lock/lock_names.cc lock/lock_plan.cc lock/lock_table.cc
          lock/locking_reader.cc lock/own_keys.cc lock/range_locks.cc lock/retry_gate.cc
          lock/retry_token.cc lock/skip_locked_reader.cc lock/wait_queues.cc lock/wakeup.cc
          lock/work_queues.cc read/count_cache.cc read/snapshot_reader.cc read/snapshot_source.cc
          recovery/checkpointer.cc recovery/data_directory.cc recovery/history_keeper.cc
          recovery/loader.cc recovery/member_file.cc recovery/recovery.cc recovery/scrubber.cc
          recovery/tier_writer.cc
          ssi/garbage_collector.cc ssi/large_read_validator.cc ssi/range_stamps.cc
          ssi/read_only_validator.cc ssi/read_set.cc ssi/snapshots.cc ssi/validator.cc
          ssi/watched_keys.cc watch/change_feed.cc watch/watch.cc
  PUBLIC baton_storage baton_wal Boost::headers absl::inlined_vector
  PRIVATE absl::btree absl::flat_hash_set)
