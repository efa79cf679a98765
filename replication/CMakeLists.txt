find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRAFT REQUIRED IMPORTED_TARGET raft>=0.22.1)

baton_library(baton_replication
  SOURCES followers.cc libraft.cc libraft_types.cc log_outline.cc membership.cc message.cc raft.cc
          read_index.cc
  PUBLIC baton_base
  PRIVATE PkgConfig::LIBRAFT)
