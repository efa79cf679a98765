find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRAFT REQUIRED IMPORTED_TARGET raft>=0.22.1)

baton_library(baton_replication
  SOURCES followers.cc libraft.cc libraft_types.cc log_outline.cc log_retention.cc membership.cc
          message.cc newcomer.cc node.cc node_storage.cc node_threads.cc node_upkeep.cc raft.cc
          read_index.cc snapshot_files.cc view.cc
  PUBLIC baton_txn
  PRIVATE PkgConfig::LIBRAFT)
