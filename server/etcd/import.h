#pragma once

#include <cstdint>
#include <string>

#include "base/file_system.h"
#include "baton/status.h"
#include "txn/options.h"

namespace baton::server::etcd {

struct ImportOptions {
  std::string address;  // HOST:PORT, or a URL.
  // Each of the rest may be empty.
  Path authority;
  Path certificate;
  Path key;
  std::string user;
  Path password;
};

struct Imported {
  std::uint64_t keys = 0;
  std::uint64_t leases = 0;
  std::int64_t revision = 0;         // Of the copy.
  std::int64_t latest_revision = 0;  // Where etcd was at the end.
};

// Makes a new data directory of what a running etcd holds at one revision. Keys keep their
// revisions, counts and leases, and later versions are above all that etcd has given out. It
// blocks.
Result<Imported> Import(const ImportOptions& source, const DatabaseOptions& target);

}  // namespace baton::server::etcd
