baton_library(baton_wal
  SOURCES archive.cc archiver.cc cursor.cc entry.cc entry_index.cc entry_replay.cc flush_assembler.cc
          flush_reader.cc format.cc inserter.cc log.cc reader.cc replicated_log.cc segments.cc
          writer.cc
  PUBLIC baton_runtime)
