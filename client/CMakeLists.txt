baton_library(baton_client
  SOURCES admin.cc client.cc run.cc transaction.cc
          internal/channel.cc internal/connection.cc internal/loop.cc internal/messages.cc
          internal/pool.cc internal/transaction_state.cc
  PUBLIC baton_base
  PRIVATE baton_proto)

add_subdirectory(shell)
