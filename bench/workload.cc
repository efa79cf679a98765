#include "bench/workload.h"

#include <array>

namespace baton::bench {

std::span<const WorkloadKind> WorkloadKinds() {
  static constexpr auto kKinds = std::to_array<WorkloadKind>({
      {"point-read", "get one key", 64, 100'000, 1, MakePointRead, true},
      {"point-write", "put one key", 64, 100'000, 1, MakePointWrite, true},
      {"read-modify-write", "begin, get a key, put it, commit", 64, 100'000, 1, MakeReadModifyWrite,
       true},
      {"past-read", "get one key as it was, beside writers", 64, 100'000, 1, MakePastRead},
      {"hot-rows", "get, or add to, one of a few counters", 64, 100, 1, MakeHotRows},
      {"hot-key", "add 1 to one counter", 64, 0, 0, MakeHotKey},
      {"hot-key-txn", "get one counter for update, put it plus 1", 64, 0, 0, MakeHotKeyTxn},
      {"transfer", "move money between skewed accounts", 64, 1000, 2, MakeTransfer},
      {"ssi", "scan, or scan twice and write", 64, 10'000, kSsiScanRows, MakeSsi, true},
      {"bulk-insert", "put 100 new, ascending keys", 32, 0, 0, MakeBulkInsert},
      {"storm", "point readers and full scanners beside an updater", 85, 100'000, 1, MakeStorm,
       true},
      {"jobs", "take a job from a queue and delete it", 64, 0, 0, MakeJobs},
      {"ycsb-a", "50% gets, 50% puts", 64, 1'000'000, 1, MakeYcsb, true},
      {"ycsb-b", "95% gets, 5% puts", 64, 1'000'000, 1, MakeYcsb, true},
      {"ycsb-c", "gets", 64, 1'000'000, 1, MakeYcsb, true},
      {"ycsb-d", "95% gets of recent keys, 5% inserts", 64, 1'000'000, 1, MakeYcsb, true},
      {"ycsb-e", "95% short scans, 5% inserts", 64, 1'000'000, 1, MakeYcsb, true},
      {"ycsb-f", "50% gets, 50% read-modify-writes", 64, 1'000'000, 1, MakeYcsb, true},
  });
  return kKinds;
}

}  // namespace baton::bench
