find_package(Boost CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)

baton_library(baton_txn
  SOURCES
    apply.cc change_feed.cc commit.cc commit_record.cc counter.cc data_directory.cc database.cc
    deadlock.cc evaluation.cc expiry.cc limits.cc loader.cc lock_table.cc maintenance.cc memory.cc
    range_stamps.cc read_set.cc reading.cc receipt.cc recovery.cc retry_token.cc snapshots.cc
    standalone.cc transaction.cc transaction_commit.cc transaction_locking.cc transaction_reads.cc
    transaction_writes.cc validation.cc waiting.cc wakeup.cc watch.cc work_queues.cc write_alone.cc
    write_set.cc
  PUBLIC baton_storage baton_wal Boost::headers absl::inlined_vector)
