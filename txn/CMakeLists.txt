find_package(Boost CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)

baton_library(baton_txn
  SOURCES
    apply.cc change_feed.cc checkpointer.cc clock_steps.cc commit.cc commit_record.cc counter.cc
    data_directory.cc database.cc deadlock.cc evaluation.cc expiry.cc limits.cc loader.cc
    lock_table.cc lock_table_ranges.cc maintenance.cc memory.cc own_keys.cc range_locks.cc
    range_stamps.cc read_set.cc reading.cc receipt.cc receipt_table.cc recovery.cc retry_token.cc
    scrubber.cc snapshots.cc standalone.cc tier_writer.cc transaction.cc transaction_commit.cc
    transaction_locking.cc transaction_reads.cc transaction_retry.cc transaction_writes.cc
    validation.cc waiting.cc wakeup.cc watch.cc watched_keys.cc work_queues.cc write_alone.cc
    write_set.cc
  PUBLIC baton_storage baton_wal Boost::headers absl::inlined_vector)
