baton_library(baton_wal
  SOURCES archive.cc archiver.cc cursor.cc flush_assembler.cc format.cc inserter.cc log.cc reader.cc
          segments.cc writer.cc
  PUBLIC baton_runtime)
