find_package(fmt CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_path(BATON_UTFCPP_DIR utf8cpp/utf8.h REQUIRED)

# What the client shares with the engine.
baton_library(baton_base
  SOURCES check.cc clock.cc control_groups.cc cores.cc edit_distance.cc quote.cc recycler.cc
          status.cc units.cc
  PUBLIC fmt::fmt Threads::Threads)
target_include_directories(baton_base PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

if(BATON_CLIENT_ONLY)
  return()
endif()
find_package(Boost CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_path(BATON_XXHASH_DIR xxhash.h REQUIRED)

baton_library(baton_time_text SOURCES time_text.cc PUBLIC baton_base PRIVATE absl::time)

# Threads, files and time.
baton_library(baton_runtime
  SOURCES background_thread.cc block_file.cc checksum.cc durable_horizon.cc epoch.cc executor.cc
          per_thread.cc posix_file_system.cc wait_list.cc work_group.cc
  PUBLIC baton_base
  PRIVATE Boost::headers)
