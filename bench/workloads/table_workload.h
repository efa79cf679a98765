#pragma once

#include "bench/table.h"
#include "bench/workload.h"

namespace baton::bench {

// The workloads that share one table of filler values, so that --loaded serves them all.
class TableWorkload : public Workload {
 public:
  explicit TableWorkload(const Options& options)
      : table_('v', options.keys),
        loaded_(options.loaded),
        reader_{.isolation = options.isolation, .read_only = true},
        writer_{.isolation = options.isolation} {}

  KeyRange Range() const override { return table_.All(); }
  Task<Status> Load(Session& session) override { return table_.Provide(session, loaded_); }

 protected:
  const Table table_;
  const bool loaded_;
  const TransactionOptions reader_;
  const TransactionOptions writer_;
};

}  // namespace baton::bench
