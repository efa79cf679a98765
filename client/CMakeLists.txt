find_package(OpenSSL REQUIRED)

baton_library(baton_client
  SOURCES src/address.cc src/admin.cc src/admin_call.cc src/channel.cc src/client.cc
          src/patient_download.cc src/connection.cc src/connection_deadlines.cc
          src/connection_failover.cc src/contender.cc src/credentials.cc src/cursor.cc
          src/download.cc src/kept_lease.cc src/keys.cc
          src/lease_calls.cc src/lease_keeper.cc src/lock.cc
          src/loop.cc src/messages.cc src/pool.cc src/router.cc src/run.cc src/timer.cc
          src/transaction.cc src/transaction_state.cc src/watch_state.cc src/watcher.cc
  PUBLIC baton_base
  PRIVATE baton_proto OpenSSL::Crypto)
target_include_directories(baton_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
