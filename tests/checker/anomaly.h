#pragma once

#include <cstdint>
#include <ostream>
#include <string>

namespace baton::history {

struct Anomaly {
  enum class Kind : std::uint8_t {
    // No isolation level permits these.
    kAbortedRead,       // Of a value whose writer did not commit.
    kIntermediateRead,  // Of a value that its writer replaced or rolled back.
    kGarbageRead,       // Of a value that nobody wrote, or not at that version.
    kOwnWriteMissed,
    kMalformedScan,  // Out of order, outside its range or beyond its limit.
    kVersionReused,

    // `read committed` permits this one too.
    kLostUpdate,

    // Only `serializable` forbids these.
    kCycle,
    kNoSerialOrder,  // No single cycle is certain, but every way of explaining the reads has one.
  };

  Kind kind;
  std::string description;
};

inline std::ostream& operator<<(std::ostream& out, const Anomaly& anomaly) {
  return out << anomaly.description;
}

}  // namespace baton::history
