#pragma once

#include "wal/entry.h"

namespace baton::replication {

using wal::EntryId;
using wal::LogEntry;
using wal::LogIndex;
using wal::Term;

}  // namespace baton::replication
