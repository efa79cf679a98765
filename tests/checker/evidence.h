#pragma once

// A history, restated as the versions of each key and the versions that each read may have seen.
//
// A value comes with its version, which settles the matter. But "absent" fits every stretch in
// which the key was deleted, and a sum that includes the reader's own `add` fits every version with
// the right value. Guessing would raise false alarms and ignoring such reads would hide phantoms,
// so a read keeps all its candidates.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/checker/anomaly.h"
#include "tests/checker/history.h"

namespace baton::history {

// Attempts, keys and a key's versions are named by their indexes.
struct Evidence {
  struct Version {
    std::optional<std::size_t> writer;  // None for the absence that every key starts with.
    std::optional<std::string> value;
    Position position = 0;
  };

  struct Key {
    std::string name;
    std::vector<Version> versions;  // Oldest first.
  };

  struct Read {
    std::size_t key;
    std::vector<std::size_t> candidates;  // Ascending, and not empty.
    bool by_range;
  };

  // Exactly `present` of these keys had a value.
  struct Census {
    std::vector<std::size_t> keys;
    std::int64_t present;
  };

  struct Write {
    std::size_t key;
    std::size_t version;
    bool replaces;  // False if it only adds to what was there.
  };

  struct Footprint {
    std::vector<Read> reads;
    std::vector<Census> censuses;
    std::vector<Write> writes;
  };

  std::vector<Key> keys;              // In key order.
  std::vector<Footprint> footprints;  // One for each attempt. Empty unless it committed.
  std::vector<Anomaly> anomalies;     // What is wrong in any order. Such reads are left out above.
};

Evidence GatherEvidence(const History& history);

}  // namespace baton::history
