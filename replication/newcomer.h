#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "replication/membership.h"
#include "txn/database.h"

namespace baton::replication {

// The id of the cluster that these members found. Each works it out for itself, and so no founder
// need be the first. A sole founder keeps its own, and with that its backups and its archive.
std::uint64_t ClusterIdOf(const Membership& founders);

// A data directory that is about to become a member of a cluster. It has its id from the start, and
// durably, so that it can tell that to others before it knows what will become of it.
//
// Threads: one at a time. It blocks on the disk.
class Newcomer {
 public:
  // Makes the directory if there is none.
  static Result<Newcomer> Open(DatabaseOptions options);

  MemberId id() const { return id_; }
  // Fails if it has data, which could be neither kept nor merged with that of others.
  Status CheckUnused() const;

  // After either, the directory is closed, and opens as a member. A crash leaves it as one or not.
  // Only a sole founder may have data.
  Status Found(const Membership& founders) &&;
  // As one that holds nothing yet, and waits for the leader's snapshot.
  Status Join(std::uint64_t cluster) &&;

 private:
  Newcomer(DatabaseOptions options, std::unique_ptr<Database> database)
      : options_(std::move(options)), database_(std::move(database)), id_(database_->id()) {}

  Status Become(std::uint64_t cluster, const wal::EntrySummary& start);

  DatabaseOptions options_;
  std::unique_ptr<Database> database_;
  MemberId id_;
};

}  // namespace baton::replication
