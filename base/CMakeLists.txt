find_package(fmt CONFIG REQUIRED)
find_package(Threads REQUIRED)

# What the client shares with the engine.
baton_library(baton_base
  SOURCES check.cc clock.cc control_groups.cc cores.cc quote.cc slips.cc status.cc units.cc
  PUBLIC fmt::fmt Threads::Threads)

if(BATON_CLIENT_ONLY)
  return()
endif()
find_package(Boost CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_path(BATON_XXHASH_DIR xxhash.h REQUIRED)

baton_library(baton_time_text SOURCES time_text.cc PUBLIC baton_base PRIVATE absl::time)

# Threads, files and time.
baton_library(baton_runtime
  SOURCES background_thread.cc block_file.cc checksum.cc executor.cc per_thread.cc
          posix_file_system.cc work_group.cc
  PUBLIC baton_base
  PRIVATE Boost::headers)
