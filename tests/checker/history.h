#pragma once

// What clients asked and what they were told. This is all that the checker gets to know.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "baton/key_range.h"
#include "baton/types.h"

namespace baton::history {

struct Get {
  std::string key;
  std::optional<Entry> found;
};

// With `skip locked`, says nothing of the keys that it did not return.
struct Scan {
  ScanOptions options;
  std::vector<Item> items;
};

struct Count {
  KeyRange range;
  std::uint64_t count = 0;
};

struct Put {
  std::string key;
  std::string value;
};

struct Delete {
  std::string key;
};

struct Add {
  std::string key;
  std::int64_t delta = 0;
};

struct Savepoint {
  std::string name;
};

struct RollBack {
  std::string name;
};

using Event = std::variant<Get, Scan, Count, Put, Delete, Add, Savepoint, RollBack>;

// One try at a transaction. A standalone command is one too.
struct Attempt {
  std::string name;
  std::vector<Event> events;
  bool committed = false;
  Position version = 0;  // Matters only if it committed a write.
  // Before its first request and after its last answer, on a clock that all clients share.
  std::int64_t invoked = 0;
  std::int64_t returned = 0;
};

// A read-write transaction may read a commit that is not yet synced, since it cannot commit before
// that one. If a crash erases both, the read was no fault.
inline void ForgetReads(Attempt& attempt) {
  std::erase_if(attempt.events, [](const Event& event) {
    return std::holds_alternative<Get>(event) || std::holds_alternative<Scan>(event) ||
           std::holds_alternative<Count>(event);
  });
}

// In any order. Every key starts out absent, and every write to it is here.
using History = std::vector<Attempt>;

}  // namespace baton::history
