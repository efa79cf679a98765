#pragma once

// libraft's header, and our types in its terms. Only the adapter includes this.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "replication/message.h"

// The header is C alone. Its assertions define types, which C++ does not allow there.
#define static_assert(...) static_assert(true)
extern "C" {
#include <raft.h>
}
#undef static_assert

namespace baton::replication {

// libraft wants an address for each member, and never connects to it. This is the id as text.
std::string LibraftAddress(MemberId id);

// The caller owns the configuration in each. A successful step takes it over.
raft_configuration ToLibraft(const Membership& membership);
raft_snapshot_metadata ToLibraft(const Snapshot& snapshot);

// An AppendRequest comes without its entries. The message must not be a confirmation, which libraft
// does not know.
raft_message ToLibraft(const Message& message, const std::string& sender_address);

// Nothing for libraft's own requests to replicate, which Followers makes in its place.
std::optional<Message> FromLibraft(const raft_message& message, MemberId from);

// Entries for one step. libraft sees no data: it keeps only terms, and reads only memberships.
// Those are encoded afresh, because its decoder trusts the lengths that it is given.
//
// Threads: one at a time.
class LibraftEntries {
 public:
  // The entries have been checked.
  void Add(const LogEntry& entry);
  void Add(Term term, const Membership* membership);  // Null for one of any other kind.

  // Gives them the `batch` that libraft wants. It frees that, or hands it back in its update.
  // There must be at least one.
  void AllocateBatch();

  raft_entry* data() { return entries_.data(); }
  unsigned size() const { return static_cast<unsigned>(entries_.size()); }

 private:
  struct Free {
    void operator()(void* block) const { raft_free(block); }
  };

  std::vector<raft_entry> entries_;
  std::vector<std::unique_ptr<void, Free>> encoded_;
};

}  // namespace baton::replication
