find_package(OpenSSL REQUIRED)

baton_library(baton_client
  SOURCES admin.cc client.cc cursor.cc run.cc transaction.cc watcher.cc
          internal/address.cc
          internal/channel.cc internal/connection.cc internal/connection_deadlines.cc
          internal/credentials.cc internal/download.cc internal/loop.cc internal/messages.cc
          internal/pool.cc internal/timer.cc internal/transaction_state.cc internal/watch_state.cc
  PUBLIC baton_base
  PRIVATE baton_proto OpenSSL::Crypto)
