#pragma once

#include "client/bench/options.h"
#include "client/bench/report.h"
#include "client/bench/store.h"
#include "client/bench/workload.h"

namespace baton::bench {

// Loads the workload's keys, runs its clients, and checks what they left. It fails only if the
// clients could not start; whatever goes wrong later is in the report.
//
// Threads: the store's owner, which it blocks.
Result<Report> Drive(const Options& options, Workload& workload, Store& store);

}  // namespace baton::bench
