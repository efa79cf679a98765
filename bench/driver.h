#pragma once

#include "bench/options.h"
#include "bench/report.h"
#include "bench/store.h"
#include "bench/workload.h"

namespace baton::bench {

// Loads the workload's keys, runs its clients, and checks what they left. It fails only if the
// clients could not start; whatever goes wrong later is in the report.
//
// Threads: the store's owner, which it blocks.
Result<Report> Drive(const Options& options, Workload& workload, Store& store);

}  // namespace baton::bench
