#pragma once

#include <string>

#include "server/access/key_set.h"

namespace baton::server {

// Who is calling, and what they may do.
//
// Invariant: `read` has all of `write` and `admin`. Sums, failed conditions and listings all tell
//            what a key holds or that it exists, so a right without reading would not keep secrets.
struct Principal {
  // Of a server without tokens: no name, and every right.
  static const Principal& Anyone();
  // Of a call that needs no token: no name, and no right.
  static const Principal& Nobody();

  std::string name;
  KeySet read;
  KeySet write;
  KeySet admin;

  bool operator==(const Principal&) const = default;
};

}  // namespace baton::server
