find_package(fmt CONFIG REQUIRED)
find_package(Threads REQUIRED)

baton_library(baton_base
  SOURCES check.cc quote.cc status.cc units.cc
  PUBLIC fmt::fmt Threads::Threads)
