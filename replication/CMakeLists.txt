find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRAFT REQUIRED raft>=0.22.1)
# The static one, since Debian 12 could install the server's package only with its backports enabled.
find_library(BATON_LIBRAFT NAMES libraft.a raft HINTS ${LIBRAFT_LIBDIR} REQUIRED)

baton_library(baton_replication
  SOURCES followers.cc libraft.cc libraft_types.cc log_outline.cc log_retention.cc membership.cc
          message.cc newcomer.cc node.cc node_storage.cc node_threads.cc node_upkeep.cc raft.cc
          read_index.cc snapshot_files.cc view.cc
  PUBLIC baton_txn
  PRIVATE ${BATON_LIBRAFT})
target_include_directories(baton_replication SYSTEM PRIVATE ${LIBRAFT_INCLUDE_DIRS})
